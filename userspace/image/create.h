/* SPDX-License-Identifier: GPL-2.0 */
/* What the making of stages shares with that of images. */
#ifndef IMAGE_CREATE_H
#define IMAGE_CREATE_H

#include "image/private.h"

/* Whether @spec is free. */
int check_name_free(const struct catalog *catalog, const struct spec *spec,
		    struct error *error);
/* Whether there is room for one more image, with @uuid. */
int check_room(const struct catalog *catalog, const u8 uuid[16],
	       struct error *error);

#endif
