/* evidence.h: what a log says about a failure, before any judgement is made. */
#ifndef OVERSPILL_EVIDENCE_H
#define OVERSPILL_EVIDENCE_H

#include <stdbool.h>
#include <stdint.h>

#include "cli/explain/programs.h"

/* A figure that was not given. It is below every real one. */
#define UNKNOWN INT64_C(-1)

enum figure {
    FIGURE_REQUEST,
    FIGURE_CAPACITY,
    FIGURE_GPU,
    FIGURE_FREE,
    FIGURE_ALLOCATED,   /* live data */
    FIGURE_RESERVED,    /* live data and the framework's cache */
    FIGURE_UNALLOCATED, /* the cache alone */
    FIGURE_LIMIT,       /* a cap that the program set for itself */
    FIGURE_PROCESS,     /* everything that this process holds on the card */
    FIGURE_LISTED,      /* the same for a process named by its id, which may be this one */
    FIGURE_TOKENS,      /* the longest context that vLLM says would fit */
    FIGURES
};

/* What a message reports. When a log has several, the one latest in this list is explained. */
enum event {
    EVENT_NONE,
    EVENT_WARNING,       /* memory was short, and the program carried on */
    EVENT_OTHER_ERROR,   /* an error that is easily taken for a lack of memory */
    EVENT_KILLED,        /* SIGKILL, from whoever */
    EVENT_GPU_SUSPECTED, /* words that we do not know, or an error that has other causes too */
    EVENT_KERNEL_CRASH,
    EVENT_ENOMEM, /* ffmpeg and others report a full card this way too */
    EVENT_GPU,
    EVENT_PINNED, /* system RAM, though the text says CUDA_ERROR_OUT_OF_MEMORY */
    EVENT_GPU_SIZED,
    EVENT_GPU_LOCATED, /* with the size and the card */
    EVENT_GPU_FIGURES,
    EVENT_HOST,
};

/* Who wrote the message, as far as the advice depends on it. */
enum source {
    SOURCE_ANY,
    SOURCE_TORCH,
    SOURCE_TORCH_OLD, /* 2.0 or older: no expandable_segments */
    SOURCE_TORCH_ASYNC,
    SOURCE_TENSORFLOW,
    SOURCE_JAX,
    SOURCE_CUPY,
    SOURCE_LLAMA,
    SOURCE_VLLM_CACHE,
    SOURCE_VLLM_START,
    SOURCE_FFMPEG,
    SOURCE_NVENC_SESSION,
    SOURCE_SHM,
    SOURCE_CGROUP,
    SOURCE_PAGE_FILE,
    SOURCE_KERNEL_RESOURCES,
    SOURCE_CUDNN,
    SOURCE_CUDA_START,
    SOURCE_ONNX,
    SOURCE_SIZE_CHECK, /* a program that compared its needs with the card, and gave up */
};

/* Things seen anywhere in the log. */
enum clue {
    CLUE_WINDOWS = 1 << 0,
    CLUE_WSL = 1 << 1,
    CLUE_ATTENTION = 1 << 2,
    CLUE_BEYOND_ANY_CARD = 1 << 3,
    CLUE_GPU_FAILED_TOO = 1 << 4,
    CLUE_UNDER_OVERSPILL = 1 << 5,
    CLUE_HAS_TEXT = 1 << 6,
    CLUE_OWN_LIMIT = 1 << 7, /* the program met a limit of its own, and does not give its size */
    CLUE_OPTIMIZER = 1 << 8,
    CLUE_PINNING = 1 << 9, /* a call that pins system RAM */
    CLUE_PYTORCH = 1 << 10,
};

/* How the program reaches the card, or whose card it is. Of several, the latest here counts. */
enum api {
    API_UNKNOWN,
    API_CUDA,
    API_OPENGL,
    API_OPENCL,
    API_VULKAN,
    API_DIRECT3D, /* on Windows, or through Proton */
    API_INTEL,
    API_APPLE,
    API_AMD,
};

struct evidence {
    enum event event;
    enum source source;
    enum api api;
    enum program_id program;
    bool guessed; /* the words fit another cause too */
    unsigned clues;
    int listed_processes;
    int64_t figure[FIGURES];
};

#endif
