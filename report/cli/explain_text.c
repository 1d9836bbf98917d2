#include "report/cli/explain_text.h"

#define OTHER_BUILD_IS_NEEDED                                                                     \
    "  A newer driver, another cuDNN or Python, or reinstalling the system's CUDA toolkit: the\n" \
    "  code inside the file stays the same. CUDA_FORCE_PTX_JIT: PTX that fits is used anyway.\n"

// clang-format off
static const struct explanation explanations[CAUSE_COUNT] = {
    [CAUSE_ARCH_SPECIFIC] = {
        "the nearest image is tied to other GPUs by its 'a' or 'f' suffix",
        "An sm_90a image, cubin or PTX, runs on 9.0 and nothing else; sm_100f runs on the 10.x\n"
        "family only. Capabilities 10.0, 10.3, 11.0 and 12.x are all sold as Blackwell, and do not\n"
        "share such code.\n",
        "  Another backend of the library, or a release with kernels for this GPU. A rebuild for the\n"
        "  plain target, if the source does without the special instructions.\n",
        OTHER_BUILD_IS_NEEDED},
    [CAUSE_DEVICE_TOO_OLD] = {
        "every image was built for a later GPU",
        "Neither a cubin nor PTX runs on a GPU older than its target. Packages drop old GPUs over\n"
        "time, and a local build often covers only the GPU of the machine that built it.\n",
        "  A variant of the package for an older CUDA, or a clean rebuild that names this GPU. CUDA\n"
        "  12.9 is the last toolkit for sm_50 to sm_72, and 11.8 for sm_35 and sm_37. On a mixed\n"
        "  host, CUDA_VISIBLE_DEVICES. KIMG_POLICY=jit, if the file has plain PTX.\n",
        OTHER_BUILD_IS_NEEDED},
    [CAUSE_DEVICE_TOO_NEW] = {
        "every image was built for an earlier GPU generation",
        "A cubin runs only within its own major version, and the file has no PTX that the driver\n"
        "could compile instead.\n",
        "  A variant of the package, and of each extension, for a newer CUDA: sm_89 and sm_90 came\n"
        "  with 11.8, sm_100 and sm_120 with 12.8. A clean rebuild that names this GPU. For code\n"
        "  that is compiled at run time, a newer NVRTC. On Jetson, a build for Jetson.\n",
        OTHER_BUILD_IS_NEEDED},
    [CAUSE_ARCH_GAP] = {
        "there are images for older and for newer GPUs, but none for this one",
        "A list such as sm_35 sm_52 sm_60 looks as if it covered sm_50, but a cubin needs the same\n"
        "major version and a minor version no higher than the GPU's.\n",
        "  Another release of the package, or a clean rebuild that names this GPU. KIMG_POLICY=jit,\n"
        "  if the file has plain PTX.\n",
        OTHER_BUILD_IS_NEEDED},
    [CAUSE_PTX_TOO_NEW] = {
        "only PTX fits, and the driver cannot read its version",
        "The driver compiles PTX itself, and knows the language only up to its own CUDA release.\n"
        "A version such as 8.4 here is that of the PTX language, not a compute capability.\n",
        "  A newer driver. Compiling with a toolkit, NVRTC or NVVM no newer than the driver. A cubin\n"
        "  for this GPU. On data-centre GPUs, NVIDIA's cuda-compat package. KIMG_POLICY=jit.\n",
        "  Adding architectures for other GPUs.\n"},
    [CAUSE_IMAGE_TOO_NEW] = {
        "an image fits the GPU, but is in a form that the driver is too old for",
        "A cubin needs a driver of at least its toolkit's major release. An image compressed with\n"
        "zstd, the default of CUDA 13, needs a driver for CUDA 12.4.\n",
        "  A newer driver, or a build from an older toolkit. For Triton, TRITON_PTXAS_PATH set to an\n"
        "  older ptxas. KIMG_POLICY=jit, if the file has PTX for this GPU too.\n",
        "  Adding architectures: the right one is there.\n"},
    [CAUSE_IMAGE_CORRUPT] = {
        "what was loaded is cut off, damaged or not device code",
        "Usual sources are an interrupted download, a full disk, a damaged kernel cache, and a Git\n"
        "LFS pointer in place of the file.\n",
        "  Installing or building the file again without caches; git lfs pull.\n",
        "  Changing the driver or the list of architectures.\n"},
    [CAUSE_KERNEL_MISSING] = {
        "the image for this GPU loads, but does not hold the kernel",
        "Either the name is wrong, as when a C++ kernel is looked up without its mangling, or an #if\n"
        "on __CUDA_ARCH__ left the kernel out for this target.\n",
        "  Comparing the name with kimg list --kernels FILE. Avoiding the feature on this GPU.\n",
        "  Changing the driver.\n"},
    [CAUSE_JIT_DISABLED] = {
        "only PTX fits, and CUDA_DISABLE_PTX_JIT forbids compiling it",
        "The variable is meant for checking that a program has a cubin for the GPU. This one has not.\n",
        "  unset CUDA_DISABLE_PTX_JIT, or a build with a cubin for this GPU.\n",
        "  Setting CUDA_FORCE_PTX_JIT as well.\n"},
    [CAUSE_JIT_FORCED] = {
        "CUDA_FORCE_PTX_JIT hides the cubin that fits, and no PTX fits",
        "The variable makes the driver ignore every cubin. It is a test of forward compatibility and\n"
        "never makes more code run.\n",
        "  unset CUDA_FORCE_PTX_JIT\n",
        "  Reinstalling or rebuilding: the file is fine.\n"},
    [CAUSE_JIT_MISSING] = {
        "the driver lacks a library that it compiles code with",
        "The error always says PTX JIT compiler, but the absent library may be\n"
        "libnvidia-ptxjitcompiler, libnvidia-nvvm, libnvidia-nvvm70 or libnvidia-tileiras. Containers\n"
        "and split driver packages tend to leave some out; kimg doctor lists them.\n",
        "  A complete driver. For a container, a newer NVIDIA Container Toolkit on the host.\n",
        "  Installing the CUDA toolkit: these libraries belong to the driver.\n"},
    [CAUSE_JIT_FAILED] = {
        "the PTX fits, but the driver's compiler rejected it",
        "The PTX has an error, or asks for more than this GPU has, such as shared memory. The\n"
        "diagnosis shows the compiler's log where there is one.\n",
        "  Running ptxas -arch=sm_NN on the PTX, which names the line.\n",
        "  CUDA_FORCE_PTX_JIT and KIMG_POLICY=jit: they lead to the same compiler.\n"},
    [CAUSE_DRIVER_MISSING] = {
        "there is no libcuda.so.1",
        "The library is part of the NVIDIA driver and comes with no toolkit, wheel or conda package.\n"
        "The runtime reports its absence as a driver that is too old.\n",
        "  Installing the driver. For a container: docker run --gpus all, apptainer --nv, or a GPU\n"
        "  resource limit in Kubernetes.\n",
        "  Installing the toolkit, or linking libcuda.so.1 to the stub.\n"},
    [CAUSE_DRIVER_STUB] = {
        "the toolkit's stub was loaded in place of the driver",
        "The libcuda.so in a stubs folder exists for linking on machines without a driver, and every\n"
        "call to it fails. It gets loaded when that folder is on LD_LIBRARY_PATH or in an RPATH.\n",
        "  Removing that entry. The stub can hide a second fault, so run kimg check afterwards.\n",
        "  Reinstalling the driver: the stub still comes first.\n"},
    [CAUSE_DRIVER_TOO_OLD] = {
        "the driver is older than the program's CUDA runtime",
        "From CUDA 11 on, a runtime needs a driver of its own major release or later; before that, of\n"
        "its own minor release. Wheels bring their own runtime.\n",
        "  A newer driver, or a variant of the package for the CUDA that the driver supports.\n",
        "  Changing the system's toolkit, when the program uses another runtime.\n"},
    [CAUSE_DRIVER_MISMATCH] = {
        "libcuda and the kernel module are of different releases",
        "Either the driver was upgraded and the old module is still loaded, or a libcuda from a\n"
        "cuda-compat package comes before the host's. That one must be newer than the module (else\n"
        "error 803) and works on data-centre GPUs only (else error 804).\n",
        "  A reboot after an upgrade. Taking the compat folder off the loader's path.\n",
        "  Reinstalling the framework or the toolkit.\n"},
    [CAUSE_RUNTIME_MISSING] = {
        "a CUDA library that the program needs cannot be loaded",
        "A program asks for one exact name, such as libcudart.so.12, and no other version stands in\n"
        "for it. TensorFlow shows this as \"cudaGetErrorString symbol not found\".\n",
        "  Installing that version beside the present one and putting it on LD_LIBRARY_PATH, or a\n"
        "  build of the program for the version that is installed.\n",
        "  A link from one version's name to another: their interfaces differ.\n"},
    [CAUSE_UNEXPLAINED] = {
        "CUDA refused something that by the known rules should work",
        "kimgshim shows all its evidence and blames nothing. Its tables may be out of date, or the\n"
        "failing call may have been out of its sight.\n",
        "  The driver's own log (CUDA_LOG_FILE=stderr, with a driver for CUDA 12.9 or later), kimg\n"
        "  doctor, and kimg check on the whole environment.\n",
        "  Rebuilding for other architectures on the strength of the error's text alone.\n"},
};
// clang-format on

const struct explanation *explanation_of(enum cause cause)
{
    return &explanations[cause];
}
