#include "cli/explain/wordings.h"

#define NUMBER "\\d[\\d,]{0,26}+ (?:\\.\\d{1,20}+)?"
#define UNIT "(?> [kmgtpe]i?b | bytes? | b )"
#define SIZE(name) "(?<" #name ">" NUMBER UNIT ")"
#define WHOLE(name) "(?<" #name "> \\d{1,20}+ )"
#define ANY_SIZE NUMBER "[kmgtpe]? (?:i?b)?"
#define GPU "(?<gpu> \\d{1,3} )"
#define DETAILS(...)                 \
    .details = (const char *const[]) \
    {                                \
        __VA_ARGS__, NULL            \
    }
/* The words of source code that tests for an error, as a traceback shows it. */
#define NOT_CODE "(?! [.:]? (?: in str\\( | in e\\. | in msg | in message | in err | as e ) )"

const char wording_prose[] =
    "(?: if you | if it | if there | if this | if the | in case | when you | avoid | prevent"
    "  | may | might | could cause | can cause | lead to | risk | reduce | without | except (?!ion)"
    "  | isinstance ) [a-z.,(-]{0,40} $ | (?: ^ | [:,;.] ) (?: no | if | tip: ) (?: cuda | gpu )? "
    "$";

static const char *const torch_figures[] = {
    "(?: \\( | \\. ) gpu " GPU " (?: ; | has )",
    "of which " SIZE(free) " is free",
    "; " SIZE(free) " free",
    "this process has " SIZE(process),
    "process \\d+ has " SIZE(listed),
    "[.;] " SIZE(limit) " allowed",
    "allocated memory " SIZE(allocated),
    "; " SIZE(allocated) " already allocated",
    "and " SIZE(unallocated) " is reserved by",
    "; " SIZE(reserved) " reserved in total",
    "; " SIZE(unallocated) " cached",
    NULL,
};

/* The gaps allow for what another thread printed in between. */
#define TORCH_NEW "tried to allocate " SIZE(request) ".{0,200}? total capaci?ty of " SIZE(capacity)
#define TORCH_OLD \
    "tried to allocate " SIZE(request) "[^;]{0,200}+ ; " SIZE(capacity) " total capacity"

/* Where two match at the same place with the same event, the later row wins. */
const struct wording wordings[] = {
    /* PyTorch. 2.1 and 2.2 spell it "capacty"; 2.3 ends its message at "GPU". */
    {TORCH_NEW, EVENT_GPU_FIGURES, SOURCE_TORCH, .details = torch_figures},
    {TORCH_OLD, EVENT_GPU_FIGURES, SOURCE_TORCH_OLD, .details = torch_figures},
    {"tried to allocate " SIZE(request), EVENT_GPU_SIZED, SOURCE_TORCH, .after = "memory \\.? $",
     DETAILS("^.{0,40}? gpu " GPU " (?: ; | has )")},
    {"tried to allocate more than 1eb", EVENT_GPU_FIGURES, SOURCE_TORCH,
     .clue = CLUE_BEYOND_ANY_CARD},
    {"allocation on device " GPU "? would exceed allowed memory", EVENT_GPU_FIGURES,
     SOURCE_TORCH_ASYNC,
     DETAILS("currently allocated: " SIZE(allocated), "requested: " SIZE(request),
             "device limit: " SIZE(capacity), "according to cuda\\): " SIZE(free),
             "memory fraction\\) .{0,120}? : " SIZE(limit))},
    {"allocation on device", EVENT_GPU, SOURCE_TORCH_ASYNC, .ends_line = true},
    {"outofmemoryerror", EVENT_GPU, SOURCE_TORCH, .after = "torch\\. (?:cuda\\.)? $",
     .also_in_prose = true, .ends_line = true},
    {"outofmemoryerror: allocation on device", EVENT_GPU, .source = SOURCE_TORCH_ASYNC},
    {"failed with oom on device", EVENT_WARNING, .source = SOURCE_TORCH},
    {"ran out of memory when regular vae", EVENT_WARNING, .source = SOURCE_TORCH},
    {"ran out of memory on your gpu", EVENT_GPU, .source = SOURCE_TORCH},
    {"no executable batch size found", EVENT_GPU, .source = SOURCE_TORCH},

    /* TensorFlow and JAX, which share an allocator. */
    {"ran out of memory trying to allocate " SIZE(request) " (?! with freed by | \\. the caller )",
     EVENT_GPU_SIZED, SOURCE_TENSORFLOW, .after = "(?: \\] | \\d | bfc allocator.cc ) $"},
    {"allocator \\( (?:xla)? gpu " GPU " bfc \\) ran out of memory trying to allocate " SIZE(
         request) " (?! with freed by | \\. the caller )",
     EVENT_GPU_LOCATED, SOURCE_TENSORFLOW, DETAILS("^.{0,90}? \\(rounded to " WHOLE(request))},
    {"allocator \\( [a-z]{0,8} (?: host | cpu ) [a-z\\d]{0,12} \\) ran out of memory trying to "
     "allocate " SIZE(request) " (?! with freed by | \\. the caller )",
     EVENT_HOST, SOURCE_TENSORFLOW, DETAILS("^.{0,90}? \\(rounded to " WHOLE(request))},
    {"the caller indicates that this is not a failure", EVENT_WARNING, .source = SOURCE_TENSORFLOW},
    {"garbage collection: deallocate free memory", EVENT_WARNING, .source = SOURCE_TENSORFLOW},
    {"exceeds 10 of (?:free)? system memory", EVENT_WARNING, .source = SOURCE_TENSORFLOW},
    {"reduce memory use below", EVENT_WARNING, .source = SOURCE_JAX},
    {"oom when allocating tensor (?! [^/]{0,200} /job: [^;]{0,60}? device:cpu:\\d+ by allocator )",
     EVENT_GPU, SOURCE_TENSORFLOW, DETAILS("device:gpu: " GPU " by allocator")},
    {"by allocator (?: (?:mkl)? cpu | (?:gpu|cuda) host )", EVENT_HOST, SOURCE_TENSORFLOW,
     .after = "device: [cg]pu: \\d+ $"},
    {"failed to allocate " ANY_SIZE " \\( " SIZE(request) " \\) from device", EVENT_GPU_SIZED,
     .source = SOURCE_TENSORFLOW},
    {"resourceexhaustederror .{0,400}? failed to allocate memory", EVENT_GPU,
     .source = SOURCE_TENSORFLOW},
    {"dst tensor is not initialized", EVENT_GPU_SUSPECTED, .source = SOURCE_TENSORFLOW},
    {"cumemallocasync failed to allocate " SIZE(request), EVENT_GPU_LOCATED, SOURCE_TENSORFLOW,
     DETAILS("total memory: " WHOLE(free) " / " WHOLE(capacity))},
    {"failed to alloc (?:ate)? " SIZE(request) " on host", EVENT_PINNED,
     .source = SOURCE_TENSORFLOW},
    {"could not allocate pinned host (?:memory)? of size: " WHOLE(request), EVENT_PINNED,
     .source = SOURCE_TENSORFLOW},
    {"out of memory while trying to allocate " SIZE(request), EVENT_GPU_SIZED, SOURCE_JAX,
     DETAILS("^.{0,70}? with allocator gpu " GPU)},
    {"failed to allocate request for " ANY_SIZE " \\( " SIZE(request) " \\) on device ordinal " GPU,
     EVENT_GPU_LOCATED, .source = SOURCE_JAX},
    {"resource exhausted: failed to allocate memory", EVENT_GPU, .source = SOURCE_TENSORFLOW},
    {"resource exhausted: out of memory (?! allocating | while trying )", EVENT_GPU,
     .source = SOURCE_JAX},
    {"resource exhausted: out of memory allocating " SIZE(request), EVENT_HOST,
     .source = SOURCE_JAX}, /* XLA's CPU back end */

    /* CuPy. */
    {"out of memory allocating " SIZE(request) " \\( allocated so far: " SIZE(allocated),
     EVENT_GPU_SIZED, SOURCE_CUPY, DETAILS("limit set to: " SIZE(limit))},
    {"out of memory to allocate " SIZE(request) " \\( total", EVENT_GPU_SIZED,
     .source = SOURCE_CUPY},

    /* llama.cpp, and what is built on it. */
    {"allocating " SIZE(request) " on device " GPU " : cudamalloc failed", EVENT_GPU_LOCATED,
     .source = SOURCE_LLAMA},
    {"failed to allocate (?: cuda | rocm | vulkan | sycl ) " GPU " buffer of size " WHOLE(request),
     EVENT_GPU_SIZED, .source = SOURCE_LLAMA},
    {"unable to allocate (?: cuda | rocm | vulkan | sycl ) " GPU " buffer", EVENT_GPU_SUSPECTED,
     .source = SOURCE_LLAMA},
    {"unable to allocate backend buffer", EVENT_GPU_SUSPECTED, .source = SOURCE_LLAMA},
    {"current device: " GPU, EVENT_GPU, SOURCE_LLAMA, .after = "out of memory $"},
    {"device memory allocation of size " WHOLE(request) " failed", EVENT_GPU_LOCATED, SOURCE_LLAMA,
     .foreign_api = "Vulkan"},
    {"failed to allocate buffer of size " WHOLE(request), EVENT_HOST, SOURCE_LLAMA,
     .after = "cpu buffer type alloc buffer: $"},
    {"failed to allocate (?: cpu | cuda host ) buffer (?: of size " WHOLE(request) " )?",
     EVENT_HOST, .source = SOURCE_LLAMA},
    {"insufficient memory \\(attempted to allocate " SIZE(request), EVENT_HOST,
     .source = SOURCE_LLAMA},
    {"model requires more system memory \\( " SIZE(request), EVENT_HOST, .source = SOURCE_LLAMA},
    {"failed to (?: allocate | register ) " ANY_SIZE " of pinned memory", EVENT_WARNING,
     .source = SOURCE_LLAMA},
    {"failed to mlock", EVENT_WARNING, .source = SOURCE_LLAMA},

    /* vLLM. */
    {"no available memory for the cache blocks", EVENT_GPU, .source = SOURCE_VLLM_CACHE},
    {"larger than the maximum number of tokens that can be stored in kv cache \\( " WHOLE(tokens),
     EVENT_GPU, .source = SOURCE_VLLM_CACHE},
    {"max seq len \\( \\d+ \\), \\(? " SIZE(request) " kv cache is needed", EVENT_GPU_SIZED,
     SOURCE_VLLM_CACHE, DETAILS("maximum model length is " WHOLE(tokens))},
    {"free memory on device (?: cuda: " GPU " )? \\( (?<free_gib>" NUMBER
     ") / " SIZE(capacity) " \\) on startup is less than desired gpu memory utilization",
     EVENT_GPU_FIGURES, SOURCE_VLLM_START, DETAILS("utilization \\( [\\d.]+, " SIZE(request))},

    /* Any program that uses CUDA. */
    {"out of memory (?<! pinnedmemory:outofmemory )"
     "  (?! trying to allocate | when regular | error ) " NOT_CODE,
     EVENT_GPU, .also_in_prose = true,
     .after = "(?: cuda | gpu | vram | hip | cumem | cuctx | device ) .{0,80} [:(,-] $"
              "| (?: cuda | gpu | hip | xpu | device | backend ) (?: error | failure \\d* | is"
              "    | ran )? $"},
    {"error :? out of memory " NOT_CODE, EVENT_GPU_SUSPECTED, .also_in_prose = true},
    {"failed: out of memory", .event = EVENT_GPU_SUSPECTED},
    {"cudaerrormemoryallocation " NOT_CODE, EVENT_GPU, .also_in_prose = true},
    {"out of (?: gpu | video | device ) memory " NOT_CODE, EVENT_GPU, .also_in_prose = true},
    {"not enough (?: gpu | video | gpu video | allocatable device ) memory", EVENT_GPU,
     .also_in_prose = true},
    {"status alloc failed", EVENT_GPU_SUSPECTED,
     .after = "cu (?: blas | dnn | solver | sparse ) $"},
    {"device allocation failed", EVENT_GPU_SUSPECTED, .after = "cudnn status internal error $"},
    {"failure to initialize cublas may be due to oom", .event = EVENT_GPU_SUSPECTED},
    {"cudasuccess \\(2 vs\\. 0\\)", .event = EVENT_GPU}, /* Caffe */
    {"cufft alloc failed", .event = EVENT_GPU_SUSPECTED},
    {"curand status allocation failed", .event = EVENT_GPU_SUSPECTED},
    {"cublas status not initialized when calling cublascreate", .event = EVENT_GPU_SUSPECTED},
    {"failed to cuda calloc (?:async)? " SIZE(request), .event = EVENT_GPU_SIZED},
    {"failed to allocate memory for requested buffer of size " WHOLE(request),
     .event = EVENT_GPU_SIZED}, /* ONNX Runtime */
    {"out of memory error on gpu " GPU " \\. cannot allocate " SIZE(request),
     .event = EVENT_GPU_LOCATED}, /* PaddlePaddle */
    {"bad alloc: (?: out of memory | cuda error | rmm failure )", .event = EVENT_GPU},
    {"cudahostalloc .{0,60}? out of memory", .event = EVENT_PINNED},
    {"cudamallochost .{0,60}? out of memory", .event = EVENT_PINNED},
    {"cumem (?: hostalloc | allochost ) .{0,60}? out of memory", .event = EVENT_PINNED},

    /* ffmpeg, and interfaces other than CUDA. */
    {"failed - cuda error out of memory", EVENT_GPU, .source = SOURCE_FFMPEG},
    {"buffer failed: out of memory \\(10\\)", EVENT_GPU, .source = SOURCE_FFMPEG},
    {"initializeencoder failed: out of memory", EVENT_GPU, .source = SOURCE_FFMPEG},
    {"openencodesessionex failed: out of memory", EVENT_GPU, .source = SOURCE_NVENC_SESSION},
    {"nvenc err out of memory", EVENT_GPU, .source = SOURCE_NVENC_SESSION},
    {"mem object allocation failure", EVENT_GPU, .foreign_api = "OpenCL"},
    {"cl out of resources", EVENT_GPU_SUSPECTED, .foreign_api = "OpenCL"},
    {"error out of device memory", EVENT_GPU, .foreign_api = "Vulkan"},
    {"vkallocatememory failed -2", EVENT_GPU, .foreign_api = "Vulkan"},
    {"gl out of memory", EVENT_GPU, .foreign_api = "OpenGL"},
    {"mps backend out of memory", EVENT_GPU_SIZED, SOURCE_TORCH, .foreign_api = "Apple's Metal",
     DETAILS("tried to allocate " SIZE(request))},
    {"hip out of memory", .foreign_api = "AMD's ROCm"},
    {"hip error :? out of memory", .foreign_api = "AMD's ROCm"},
    {"rocm (?: error | \\d+ buffer )", .foreign_api = "AMD's ROCm"},
    {"xpu out of memory", .foreign_api = "Intel's XPU"},
    {"allocate vulkan \\d+ buffer", .foreign_api = "Vulkan"},

    /* System RAM. */
    {"defaultcpuallocator: (?: cant allocate | not enough ) memory", EVENT_HOST,
     DETAILS("you tried to allocate " SIZE(request))},
    {"not enough memory: you tried to allocate", .event = EVENT_ENOMEM},
    {"unable to allocate (?<request>" NUMBER "\\.?" UNIT ") for an array", .event = EVENT_HOST},
    {"unable to mmap " SIZE(request) " .{0,300}? cannot allocate memory", .event = EVENT_HOST},
    {"memoryerror (?<! outofmemoryerror | exceptmemoryerror )", EVENT_ENOMEM, .ends_line = true},
    {"memoryerror: (?<! outofmemoryerror: | exceptmemoryerror: )", .event = EVENT_ENOMEM},
    {"std::bad alloc", .event = EVENT_ENOMEM},
    {"cannot allocate memory (?! in static tls )", EVENT_ENOMEM, .also_in_prose = true},
    {"memory allocation of " SIZE(request) " failed", .event = EVENT_ENOMEM},
    {"out of host memory", .event = EVENT_HOST},
    {"heap out of memory", .event = EVENT_HOST},
    {"java heap space", .event = EVENT_HOST},
    {"runtime: out of memory", EVENT_HOST, .after = "fatal error: $"},
    {"out of memory: kill (?:ed)? process", .event = EVENT_HOST},
    {"invoked oom-killer", .event = EVENT_HOST},
    {"killed by the oom killer", EVENT_HOST, .also_in_prose = true},
    {"node running low on memory", .event = EVENT_HOST},
    {"crashed after using all available ram", .event = EVENT_HOST},
    {"memory cgroup out of memory: kill .{0,40}", EVENT_HOST, .source = SOURCE_CGROUP},
    {"oomkilled (?! [:=] false )", EVENT_HOST, SOURCE_CGROUP, .also_in_prose = true},
    {"detected \\d+ oom -? kill event", EVENT_HOST, .source = SOURCE_CGROUP},
    {"task \\d+ : out of memory", EVENT_HOST, .source = SOURCE_CGROUP},
    {"exceeded (?: job | step ) memory limit", EVENT_HOST, .source = SOURCE_CGROUP},
    {"paging file is too small", EVENT_HOST, SOURCE_PAGE_FILE, .clue = CLUE_WINDOWS},
    {"error 1455", EVENT_HOST, SOURCE_PAGE_FILE, .after = "(?: win | os ) $", .clue = CLUE_WINDOWS},
    {"insufficient shared memory \\(shm\\)", EVENT_HOST, .source = SOURCE_SHM},
    {"workers are out of shared memory", EVENT_HOST, .source = SOURCE_SHM},
    {"unable to (?: write to file /torch | allocate shared memory \\(shm\\) )", EVENT_HOST,
     .source = SOURCE_SHM},

    /* SIGKILL. */
    {"killed (?: :9 )?", EVENT_KILLED, .after = "(?: ^ | [\\]:)\\d.] ) $", .ends_line = true},
    {"killed", EVENT_KILLED, .after = "(?: line \\d+ : \\d+ | zsh: ) $"},
    {"killed (?: nohup | python | torchrun | accelerate | \\./ )", EVENT_KILLED,
     .after = "(?: ^ | [\\]\\d] ) $"},
    {"exit (?:ed)? (?:with)? (?: code | status ) [:=]? (?: -9 | 137 ) (?! \\d )",
     .event = EVENT_KILLED},
    {"exit (?:ed)? (?:with)? (?: code | status ) [:=]? (?: -9 | 137 )", EVENT_KILLED,
     .ends_line = true},
    {"return code [:=]? -9 (?! \\d )", .event = EVENT_KILLED},
    {"sigkill (?: : 9 | \\) received )", .event = EVENT_KILLED},
    {"signal :? (?: 9 \\(? )? (?: sigkill | killed )", EVENT_KILLED, .also_in_prose = true},

    /* Errors that people take for a lack of memory. */
    {"device-side assert triggered", .event = EVENT_KERNEL_CRASH},
    {"assertion", EVENT_KERNEL_CRASH, .after = "thread: [][\\d,]* $"},
    {"illegal (?: memory access | instruction was )", .event = EVENT_KERNEL_CRASH},
    {"cuda error :? (?: illegal address | misaligned address | unspecified launch failure )",
     .event = EVENT_KERNEL_CRASH},
    {"out of resource: (?: shared | tensor ) memory", EVENT_OTHER_ERROR,
     .source = SOURCE_KERNEL_RESOURCES},
    {"too many resources requested for launch", EVENT_OTHER_ERROR,
     .source = SOURCE_KERNEL_RESOURCES},
    {"uses too much shared data", EVENT_OTHER_ERROR, .source = SOURCE_KERNEL_RESOURCES},
    {"cudnn status (?: internal error | not initialized )", EVENT_OTHER_ERROR,
     .source = SOURCE_CUDNN},
    {"unable to find (?: a valid cudnn algorithm | an engine to execute )", EVENT_OTHER_ERROR,
     .source = SOURCE_CUDNN},
    {"failed to get convolution algorithm", EVENT_OTHER_ERROR, .source = SOURCE_CUDNN},

    /* The setting. */
    {"file [a-z]: [^/,]{1,200}+ , line", .clue = CLUE_WINDOWS},
    {"file /mnt/[a-z]/", .clue = CLUE_WSL},
    {"process has 17179869184", .clue = CLUE_WSL},
    {"scaled dot product attention \\(", .clue = CLUE_ATTENTION},
    {"softmax \\( (?: attn | attention | scores )", .clue = CLUE_ATTENTION},
    {"overspill: out of memory: the (?: gpu is full | driver refused )", .event = EVENT_GPU},
    {"overspill: (?: out of memory: | peak: | why the job )", .clue = CLUE_UNDER_OVERSPILL},
};

const size_t wording_count = sizeof wordings / sizeof *wordings;
