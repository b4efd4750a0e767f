/* SPDX-License-Identifier: GPL-2.0 */
/* Reading a command's operands, one after another. */
#ifndef CLI_OPERANDS_H
#define CLI_OPERANDS_H

#include "cli/command.h"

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

#endif
