/* Draws a disc, and asks the demo's model what it sees.
 *
 *     cc classify.c $(pkg-config --cflags --libs linnet) -o classify
 *     ./classify shapes/shapes.tflite */
#include <linnet/linnet.h>
#include <stdio.h>

enum { SIDE = 32, RADIUS = 10 };

static const char *const shapes[] = {"circle", "square", "triangle", "star", "cross"};
enum { SHAPE_COUNT = sizeof shapes / sizeof *shapes };

static void draw_disc(float picture[SIDE][SIDE][3]) {
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) {
            int across = x - SIDE / 2, down = y - SIDE / 2;
            for (int channel = 0; channel < 3; channel++)
                picture[y][x][channel] = across * across + down * down <= RADIUS * RADIUS ? 1 : -1;
        }
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: classify shapes.tflite\n");
        return 2;
    }
    float picture[SIDE][SIDE][3], scores[SHAPE_COUNT] = {0};
    draw_disc(picture);

    linnet_model *model = NULL;
    linnet_program *program = NULL;
    linnet_runner *runner = NULL;
    linnet_error error;
    bool failed =
        linnet_model_open(argv[1], NULL, &model, &error) || linnet_program_create(model, NULL, &program, &error) ||
        linnet_runner_create(program, &runner, &error) ||
        linnet_runner_bind_input(runner, 0, picture, sizeof picture, &error) ||
        linnet_runner_bind_output(runner, 0, scores, sizeof scores, &error) || linnet_runner_run(runner, &error);
    linnet_runner_destroy(runner);
    linnet_program_destroy(program);
    linnet_model_close(model);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    for (int i = 0; i < SHAPE_COUNT; i++)
        printf("%-9s %.3f\n", shapes[i], scores[i]);
    return 0;
}
