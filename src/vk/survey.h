/* Asks a physical device what it can do. */
#ifndef VKA_VK_SURVEY_H
#define VKA_VK_SURVEY_H

#include "select/device/abilities.h"
#include "vk/functions.h"

vka_status vka__survey(const vka__adapter *adapter, vka__abilities *abilities, vka_error *error);

#endif
