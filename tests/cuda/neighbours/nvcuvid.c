/* Built as libnvcuvid.so.1, the video decoder, which writes to device memory by its own road. */
__attribute__((visibility("default"))) int cuvidCreateDecoder(void **decoder, void *description)
{
    return !decoder || !description;
}
