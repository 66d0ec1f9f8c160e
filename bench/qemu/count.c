/* A plugin for qemu-user that counts how often each block of the guest's code runs between two marks.
 *
 *   qemu-aarch64 -plugin count.so,report=FILE PROGRAM
 *
 * Each closing mark rewrites the report: a line "address instructions runs" for each block that ran, an empty line, and
 * the process's memory map, which says to what file an address belongs. The counters are not atomic, so the guest
 * must keep to one thread. Compile with QEMU_MAJOR set to the emulator's version. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "marks.h"

/* Debian ships no header for the plugin interface. This is the part that is used here. */
typedef struct qemu_block qemu_block;
typedef struct qemu_instruction qemu_instruction;
typedef void qemu_syscall_fn(uint64_t id, unsigned cpu, int64_t number, uint64_t, uint64_t, uint64_t, uint64_t,
                             uint64_t, uint64_t, uint64_t, uint64_t);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(uint64_t id, qemu_block *block));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, qemu_syscall_fn *call);
size_t qemu_plugin_tb_n_insns(const qemu_block *block);
qemu_instruction *qemu_plugin_tb_get_insn(const qemu_block *block, size_t index);
void *qemu_plugin_insn_haddr(const qemu_instruction *instruction);

#if QEMU_MAJOR < 9
int qemu_plugin_version = 1;
void qemu_plugin_register_vcpu_tb_exec_inline(qemu_block *block, int operation, void *counter, uint64_t operand);

static void count_runs(qemu_block *block, uint64_t *runs) {
    enum { ADD_U64 = 0 };
    qemu_plugin_register_vcpu_tb_exec_inline(block, ADD_U64, runs, 1);
}
#else
/* Version 9 withdrew that inline counter. A call is slower, and counts the same. */
int qemu_plugin_version = 2;
void qemu_plugin_register_vcpu_tb_exec_cb(qemu_block *block, void (*call)(unsigned cpu, void *user), int flags,
                                          void *user);

static void add_run(unsigned cpu, void *runs) {
    (void)cpu;
    ++*(uint64_t *)runs;
}

static void count_runs(qemu_block *block, uint64_t *runs) {
    enum { READS_NO_REGISTERS = 0 };
    qemu_plugin_register_vcpu_tb_exec_cb(block, add_run, READS_NO_REGISTERS, runs);
}
#endif

typedef struct tally {
    struct tally *next;
    uintptr_t address;
    size_t instructions;
    uint64_t runs;
} tally;

static tally *tallies;
static char report_path[4096];

static _Noreturn void give_up(const char *what) {
    perror(what);
    _Exit(2);
}

static void on_translation(uint64_t id, qemu_block *block) {
    (void)id;
    tally *added = malloc(sizeof *added);
    if (!added)
        give_up("count");
    *added = (tally){tallies, (uintptr_t)qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(block, 0)),
                     qemu_plugin_tb_n_insns(block), 0};
    tallies = added;
    count_runs(block, &added->runs);
}

static void write_report(void) {
    FILE *report = fopen(report_path, "w"), *map = fopen("/proc/self/maps", "r");
    if (!report || !map)
        give_up(report_path);
    for (const tally *t = tallies; t; t = t->next)
        if (t->runs)
            fprintf(report, "%" PRIuPTR " %zu %" PRIu64 "\n", t->address, t->instructions, t->runs);
    for (int c = '\n'; c != EOF; c = getc(map))
        putc(c, report);
    fclose(map);
    if (fclose(report) != 0)
        give_up(report_path);
}

static void on_syscall(uint64_t id, unsigned cpu, int64_t number, uint64_t first, uint64_t a2, uint64_t a3, uint64_t a4,
                       uint64_t a5, uint64_t a6, uint64_t a7, uint64_t a8) {
    (void)id, (void)cpu, (void)a2, (void)a3, (void)a4, (void)a5, (void)a6, (void)a7, (void)a8;
    enum { CLOSE_ON_ARM = 6, CLOSE_ON_AARCH64 = 57 };
    if (number != CLOSE_ON_ARM && number != CLOSE_ON_AARCH64)
        return;
    if ((int32_t)first == MARK_START)
        for (tally *t = tallies; t; t = t->next)
            t->runs = 0;
    else if ((int32_t)first == MARK_STOP)
        write_report();
}

int qemu_plugin_install(uint64_t id, const void *info, int count, char **arguments) {
    (void)info;
    static const char key[] = "report=";
    if (count != 1 || strncmp(arguments[0], key, strlen(key)) != 0) {
        fprintf(stderr, "count: the one argument is report=FILE\n");
        return 1;
    }
    snprintf(report_path, sizeof report_path, "%s", arguments[0] + strlen(key));
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
    return 0;
}
