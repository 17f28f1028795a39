/* Simulated cards have no NVLink, like most GeForce cards. PyTorch needs the symbols to exist. */
#define EXPORT __attribute__((visibility("default")))

enum { NOT_SUPPORTED = 3 };

EXPORT int nvmlDeviceGetNvLinkRemoteDeviceType(void *device, unsigned link, void *type)
{
    (void)device, (void)link, (void)type;
    return NOT_SUPPORTED;
}

EXPORT int nvmlDeviceGetNvLinkRemotePciInfo_v2(void *device, unsigned link, void *pci)
{
    (void)device, (void)link, (void)pci;
    return NOT_SUPPORTED;
}
