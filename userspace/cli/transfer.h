/* SPDX-License-Identifier: GPL-2.0 */
/* The commands that move images in and out, and the reading of their words. */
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

/* As in rbd, a flag may stand in for any operand, and the others move up. */
struct operands {
	const struct args *args;
	struct error *error;
	u32 next;
};

/* @flag may be NULL. @what names the path in messages. */
int take_path(struct operands *operands, const char *flag, const char *what,
	      const char **path);
/* As args_spec(). */
int take_spec(struct operands *operands, char **spec);
/* The same, but refuses a snapshot. */
int take_image(struct operands *operands, char **spec);
/*
 * Likewise from DEST_FLAGS. @name is used if none is given, unless it is NULL.
 */
int take_dest_spec(struct operands *operands, const char *name, char **spec);
int take_no_more(struct operands *operands);

/* *@format is 0 if the flag is absent. */
int args_export_format(const struct args *args, u64 *format,
		       struct error *error);
int args_sparse_size(const struct args *args, u64 *bytes, struct error *error);

#endif
