/* SPDX-License-Identifier: GPL-2.0 */
/* The offline check of a store and its catalog. */
#ifndef IMAGE_CHECK_H
#define IMAGE_CHECK_H

#include "store/check.h"

/* As store_check(). */
int catalog_check(struct dev *dev, const struct check_options *options,
		  struct check_result *result, struct error *error);

#endif
