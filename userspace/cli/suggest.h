/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The candidates of a completion. Each call prints those that start with
 * @typed, a line each, and none if the daemon cannot be asked. @lead is the
 * start of @typed that is no part of the name.
 */
#ifndef CLI_SUGGEST_H
#define CLI_SUGGEST_H

#include "image/spec.h"

void suggest(const char *typed, const char *format, ...) __printf(2, 3);

void suggest_devices(const char *typed);
void suggest_pools(const char *typed, const char *lead, const char *suffix);
void suggest_snapshots(const char *typed, const char *lead, const char *image,
		       const struct spec_defaults *place);
void suggest_groups(const char *typed, const struct spec_defaults *place);
/* Those for the last part of the spec that @typed has begun. */
void suggest_specs(const char *typed, const char *lead,
		   const struct spec_defaults *place);

#endif
