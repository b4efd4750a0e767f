/* SPDX-License-Identifier: GPL-2.0 */
/* The commands that move images in and out, and the flags that they share. */
#ifndef CLI_TRANSFER_H
#define CLI_TRANSFER_H

#include "cli/command.h"

int run_export(const struct args *args, struct error *error);
int run_export_diff(const struct args *args, struct error *error);
int run_import(const struct args *args, struct error *error);
int run_import_diff(const struct args *args, struct error *error);
int run_merge_diff(const struct args *args, struct error *error);
int run_copy(const struct args *args, struct error *error);
int run_deep_copy(const struct args *args, struct error *error);

/* *@format is 0 if the flag is absent. */
int args_export_format(const struct args *args, u64 *format,
		       struct error *error);
int args_sparse_size(const struct args *args, u64 *bytes, struct error *error);

#endif
