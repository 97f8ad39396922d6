/* Part of the stand-in: where ESP-IDF has this header. */
#include "../task.h"
