/* GCC reports each basic block by a call. libFuzzer wants counters, so this keeps them for it. */

static unsigned char blocks_reached[32749];

__attribute__((weak)) void __sanitizer_cov_8bit_counters_init(void *start, void *end);

__attribute__((constructor)) static void show_counters_to_fuzzer(void) {
    if (__sanitizer_cov_8bit_counters_init)
        __sanitizer_cov_8bit_counters_init(blocks_reached, blocks_reached + sizeof blocks_reached);
}

__attribute__((visibility("hidden"), no_sanitize_coverage, no_sanitize("address", "undefined")))
void __sanitizer_cov_trace_pc(void) {
    blocks_reached[(unsigned long) __builtin_return_address(0) % sizeof blocks_reached]++;
}
