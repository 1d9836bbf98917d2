# These rules build the libFuzzer targets with ASan and UBSan. See docs/reliability.md.

FUZZ_TARGETS := $(filter-out fuzz,$(basename $(notdir $(wildcard tests/fuzz/*.c))))
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

# This rule works only in the sub-make that `fuzzers` starts with FUZZ_CFLAGS.
$(BUILD)/fuzz-%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/tests/fuzz/fuzz.o $(CORE)
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $^ $(CLI_LIBS) $(CORE_LIBS)
.SECONDARY: $(call objects,tests/fuzz)

.PHONY: fuzzers
fuzzers:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(FUZZ_CFLAGS)' \
		$(FUZZ_TARGETS:%=$(BUILD)/fuzz/fuzz-%)

.PHONY: fuzz
FUZZ_SECONDS ?= 600
fuzz:
	FUZZ_SECONDS=$(FUZZ_SECONDS) KIMG_BUILD=$(BUILD) scripts/test.sh tests/fuzz --capture=no
