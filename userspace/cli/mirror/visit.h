/* SPDX-License-Identifier: GPL-2.0 */
/* The whole work of a process that mirror/worker.h has started. */
#ifndef CLI_MIRROR_VISIT_H
#define CLI_MIRROR_VISIT_H

#include "base/report.h"

/* @words are those after WORKER_FLAG: at least two, and then NULL. */
int mirror_visit(char *const *words, struct error *error);

#endif
