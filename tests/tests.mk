# These targets build and run the tests. See docs/testing.md.

.PHONY: test test-unit print-cflags
test:
	scripts/test.sh

# These are the parts of the shim that the registry's tests need. None of them interposes anything.
UNIT_SHIM := $(addprefix $(BUILD)/obj/shim/,track/registry.o track/capture.o loader/objects.o \
	process/locks.o process/store.o process/safe_read.o process/process.o)

$(BUILD)/unit-tests: $(call objects,tests/unit) $(CORE) $(UNIT_SHIM)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(CLI_LIBS) $(CORE_LIBS) $(shell pkg-config --libs check)

test-unit: $(BUILD)/unit-tests
	$<

# scripts/lint.sh passes these flags to clang-tidy.
print-cflags:
	@printf '%s\n' $(KIMG_CPPFLAGS) $(KIMG_CFLAGS)

# The stand-in is a mock CUDA driver and runtime: driver/libcuda.so.1 and runtime/libcudart*.
# It ignores CFLAGS, so that it can be loaded into any program whatever the product is built with.
STANDIN := $(BUILD)/standin
STANDIN_CC = $(CC) $(KIMG_CPPFLAGS) $(KIMG_CFLAGS) -O2 -g -Wno-unused-parameter \
	-Wno-missing-field-initializers
STANDIN_LINK = $(STANDIN_CC) -shared -Wl,-soname,$(@F),-Bsymbolic,-z,defs -o $@
STANDIN_COMMON := tests/standin/types.h $(wildcard tests/standin/common/*)
STANDIN_RUNTIME := $(STANDIN_COMMON) $(wildcard tests/standin/runtime/*)
RUNTIMES := 10.1 11.0 12 13
runtime_version = $(patsubst $(1)=%,%,$(filter $(1)=%,10.1=10010 11.0=11080 12=12090 13=13020))

.PHONY: standin
standin: $(STANDIN)/driver/libcuda.so.1 $(STANDIN)/runtime/libcudart-copy.so.12 \
	$(RUNTIMES:%=$(STANDIN)/runtime/libcudart.so.%) \
	$(RUNTIMES:%=$(STANDIN)/runtime/libcudart_static-%.o)

$(STANDIN)/driver/libcuda.so.1: $(STANDIN_COMMON) $(wildcard tests/standin/driver/*)
	@mkdir -p $(@D)
	$(STANDIN_LINK) $(filter %.c,$^) -Wl,--exclude-libs,ALL -l:liblz4.a -l:libzstd.a -ldl -lpthread

define link_runtime
@mkdir -p $(@D)
echo 'libcudart.so.$* { global: cuda*; __cuda*; local: *; };' > $@.map
$(STANDIN_LINK) -DRUNTIME_VERSION=$(call runtime_version,$*) $(filter %.c,$^) \
	-Wl,--version-script,$@.map -ldl -lpthread
endef

$(STANDIN)/runtime/libcudart.so.%: $(STANDIN_RUNTIME)
	$(link_runtime)

# This copy imitates a runtime bundled by auditwheel, with a new soname and the same symbol version.
$(STANDIN)/runtime/libcudart-copy.so.%: $(STANDIN_RUNTIME)
	$(link_runtime)

$(STANDIN)/runtime/libcudart_static-%.o: $(STANDIN_RUNTIME)
	@mkdir -p $(@D)
	$(STANDIN_CC) -DRUNTIME_STATIC -DRUNTIME_VERSION=$(call runtime_version,$*) -nostdlib -r \
		-o $@ $(filter %.c,$^)

# These are the hardware tests. With no GPU, test-gpu exits with 77 before it downloads anything.
.PHONY: gpu-bundle test-gpu
gpu-bundle: $(BUILD)/libkimgshim.so
	scripts/setup.sh gpu
	cd tests && KIMG_BUILD=$(BUILD) "$${KIMG_CACHE:-$$HOME/.cache/kimgshim}/venv/bin/python" \
		-m gpu.bundle $(abspath $(BUILD))/gpu-tests

test-gpu:
	@python3 tests/gpu/run.py --probe
	$(MAKE) gpu-bundle
	python3 $(BUILD)/gpu-tests/run.py --python "$(or $(PYTHON),$$(tests/material.py torch)/bin/python)"

# scripts/demo.sh runs this program.
DEMO_CODE := tests/fixtures/sm_52_up.fatbin
$(BUILD)/demo: tests/programs/demo.c tests/programs/units.c $(STANDIN)/runtime/libcudart.so.12 $(DEMO_CODE)
	$(STANDIN_CC) -DLINK_RUNTIME -DREGISTER -DUNITS='UNIT(0,"$(DEMO_CODE)","_Z3addPf scale")' \
		-o $@ $(filter-out $(DEMO_CODE),$^)
