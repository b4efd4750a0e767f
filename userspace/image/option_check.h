/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which option may be set where. This needs no catalog, so the command line can
 * ask without linking the store. Any thread may call.
 */
#ifndef IMAGE_OPTION_CHECK_H
#define IMAGE_OPTION_CHECK_H

#include "image/options.h"

/* As in rbd, an image's options are its metadata with this before the name. */
#define CONFIG_PREFIX "conf_"

/* Gives the option's id, if it can be set at @level; to @text, unless NULL. */
int option_check(enum config_level level, const char *name, const char *text,
		 struct error *error);

bool metadata_is_option(const char *key);

/* Gives -EINVAL for an option that would do nothing. */
int metadata_check_option(const char *key, const char *value,
			  struct error *error);

#endif
