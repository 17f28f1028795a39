"""Runs a compute shader over six buffers and a texture with wgpu, and prints a hash of them."""

import hashlib

import wgpu

WORDS = 4 << 20
SHADER = """
@group(0) @binding(0) var<storage, read> before: array<u32>;
@group(0) @binding(1) var<storage, read_write> after: array<u32>;
@group(0) @binding(2) var picture: texture_storage_2d<r32uint, write>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let at = id.x * 256u;
    after[at] = before[at] * 1664525u + id.x;
    textureStore(picture, vec2<u32>(id.x % 128u, id.x / 128u), vec4<u32>(after[at]));
}
"""

(adapter,) = [a for a in wgpu.gpu.enumerate_adapters_sync() if a.info["backend_type"] == "Vulkan"]
device = adapter.request_device_sync()
buffers = [device.create_buffer(size=4 * WORDS, usage="STORAGE|COPY_SRC") for _ in range(6)]
texture = device.create_texture(
    size=(128, 128, 1), format="r32uint", usage="STORAGE_BINDING|COPY_SRC"
)
module = device.create_shader_module(code=SHADER)
pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})

encoder = device.create_command_encoder()
for before, after in zip(buffers, buffers[1:]):
    resources = [{"buffer": before}, {"buffer": after}, texture.create_view()]
    entries = [{"binding": i, "resource": resource} for i, resource in enumerate(resources)]
    group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, group)
    compute.dispatch_workgroups(WORDS // 256 // 64)
    compute.end()
device.queue.submit([encoder.finish()])

pixels = device.queue.read_texture({"texture": texture}, {"bytes_per_row": 512}, texture.size)
assert any(pixels)
print(hashlib.sha256(bytes(device.queue.read_buffer(buffers[-1])) + bytes(pixels)).hexdigest())
