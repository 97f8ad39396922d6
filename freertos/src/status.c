#include "devsdk.h"

const char *devsdk_status_text(devsdk_status_t status)
{
    /* One text for each status, in their order. A table of pointers would cost four bytes each. */
    static const char texts[] = "ok\0"
                                "invalid argument\0"
                                "payload too long\0"
                                "no room\0"
                                "device closed\0"
                                "ticket numbers used up\0"
                                "a callback cannot wait\0"
                                "device still running\0"
                                "no reply\0"
                                "expired before it was sent\0"
                                "cancelled\0"
                                "link down\0"
                                "bad reply\0"
                                "short write\0"
                                "Modbus exception\0"
                                "doubtful reply\0"
                                "unknown status";
    const char *text = texts;
    for (unsigned n = 0; n < (unsigned)status && n <= DEVSDK_ERR_DOUBTFUL; text++) {
        n += *text == '\0';
    }
    return text;
}
