/* SPDX-License-Identifier: GPL-2.0 */
/* The daemon's figures in Prometheus's text format. */
#ifndef CLI_METRICS_H
#define CLI_METRICS_H

#include "base/report.h"

/* Prints all of them or, on failure, nothing. */
int metrics_print(struct error *error);

#endif
