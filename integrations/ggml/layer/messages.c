#include "layer/messages.h"

#include "base/mutex.h"
#include "base/system.h"

const vka__logger gg_logger = {gg_log, NULL};

gg_launch *gg_current_launch(void) {
    static vka__mutex lock;
    static gg_launch own, *launch;
    char name[GG_LAUNCH_NAME_SIZE];
    vka__mutex_lock(&lock);
    if (!launch && vka__read_variable(GG_LAUNCH_VARIABLE, name, sizeof name)) {
        launch = gg_launch_open(name);
    }
    if (!launch) launch = &own;
    gg_launch *found = launch;
    vka__mutex_unlock(&lock);
    return found;
}

void gg_log(void *user, vka_log_level level, const char *message) {
    (void)user;
    gg_launch *launch = gg_current_launch();
    if (level == VKA_LOG_WARNING) gg_count(&launch->warnings);
    if (level == VKA_LOG_WARNING || launch->verbose) fprintf(stderr, "vkattn: %s\n", message);
}
