/* Asks a physical device what it can do. */
#ifndef VKA_VK_QUERY_H
#define VKA_VK_QUERY_H

#include "select/device/abilities.h"
#include "vk/functions.h"

vka_status vka__query_abilities(const vka__adapter *adapter, vka__abilities *abilities,
                                vka_error *error);

#endif
