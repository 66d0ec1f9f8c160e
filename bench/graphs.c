/* How the processor time and the memory for building, compiling and running a graph grow with its nodes. */
#include <stdio.h>
#include <time.h>

#include "support/large_graphs.h"

int main(void) {
    printf("%-22s %18s %18s %18s\n", "", "10,000 nodes", "100,000 nodes", "growth");
    for (const large_graph *graph = large_graphs; graph->name; graph++) {
        double ms[2], mebibytes[2];
        float result;
        for (int i = 0; i < 2; i++) {
            clock_t start = clock();
            mebibytes[i] = (double)run_large_graph(graph, i ? 100000 : 10000, &result) / (1 << 20);
            ms[i] = (double)(clock() - start) * 1000 / CLOCKS_PER_SEC;
        }
        printf("%-22s %6.0f ms %4.0f MiB %6.0f ms %4.0f MiB %8.1f x %5.1f x\n", graph->name, ms[0], mebibytes[0], ms[1],
               mebibytes[1], ms[1] / ms[0], mebibytes[1] / mebibytes[0]);
        fflush(stdout);
    }
    return 0;
}
