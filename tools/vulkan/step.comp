#version 450
// Reads and writes every word of a buffer, once with an atomic.
layout(local_size_x = 256) in;
layout(binding = 0) buffer Words { uint words[]; };

void main()
{
    uint i = gl_GlobalInvocationID.x;
    words[i] = words[i] * 3u + i;
    atomicAdd(words[i], 1u);
}
