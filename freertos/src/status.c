#include "devsdk.h"

const char *devsdk_status_text(devsdk_status_t status)
{
    static const char *const texts[] = {
        [DEVSDK_OK] = "ok",
        [DEVSDK_ERR_INVALID] = "invalid argument",
        [DEVSDK_ERR_TOO_LONG] = "payload too long",
        [DEVSDK_ERR_FULL] = "no room",
        [DEVSDK_ERR_CLOSED] = "device closed",
        [DEVSDK_ERR_EXHAUSTED] = "ticket numbers used up",
        [DEVSDK_ERR_OWNER_CONTEXT] = "a callback cannot wait",
        [DEVSDK_ERR_RUNNING] = "device still running",
        [DEVSDK_ERR_NO_REPLY] = "no reply",
        [DEVSDK_ERR_EXPIRED] = "expired before it was sent",
        [DEVSDK_ERR_CANCELLED] = "cancelled",
        [DEVSDK_ERR_LINK_DOWN] = "link down",
        [DEVSDK_ERR_BAD_REPLY] = "bad reply",
        [DEVSDK_ERR_SHORT_WRITE] = "short write",
        [DEVSDK_ERR_EXCEPTION] = "Modbus exception",
        [DEVSDK_ERR_DOUBTFUL] = "doubtful reply",
    };
    return (size_t)status < sizeof texts / sizeof texts[0] ? texts[status] : "unknown status";
}
