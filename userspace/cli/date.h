/* SPDX-License-Identifier: GPL-2.0 */
/* Dates on the command line. As in rbd, they are whatever date(1) reads. */
#ifndef CLI_DATE_H
#define CLI_DATE_H

#include "cli/command.h"

/* In seconds since 1970. It leaves *@out alone if the flag is absent. */
int args_date(const struct args *args, const char *name, u64 *out,
	      struct error *error);

#endif
