/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Names of images: [pool/[namespace/]]image[@snap]. In place of the image's
 * name may stand a slash and its id, as in rbd//0123456789abcdef, which finds
 * it whatever it is called, also in the trash. Any thread may call.
 */
#ifndef IMAGE_SPEC_H
#define IMAGE_SPEC_H

#include "image/image.h"
#include "remote/remote.h"

#define DEFAULT_POOL "rbd"
#define ID_DIGITS 16

/* For a spec without one. Only a command may change it, as it begins. */
extern const char *default_pool;

/* Also for a pool, and for NULL. */
bool is_ceph_spec(const char *text);

/* Only the namespace and the snapshot may be empty. */
struct spec {
	char pool[NAME_MAX_BYTES + 1];
	char namespace[NAME_MAX_BYTES + 1];
	char image[NAME_MAX_BYTES + 1];
	char snap[NAME_MAX_BYTES + 1];
};

/* For the parts that a text leaves out. Each may be NULL. */
struct spec_defaults {
	const char *pool;
	const char *namespace;
	const char *snap;
};

/* Names are printable UTF-8 without '/' or '@'. @what is for the message. */
int name_check(const char *name, const char *what, struct error *error);
/* The same, but '/' and '@' are allowed. */
int label_check(const char *name, const char *what, struct error *error);
/* @name has passed one of those, or is empty. */
void name_copy(char to[NAME_MAX_BYTES + 1], const char *name);

/* @defaults may be NULL. CEPH_PREFIX ends up as the start of the pool. */
int spec_parse(const char *text, const struct spec_defaults *defaults,
	       struct spec *spec, struct error *error);

/* As spec_parse(), for a group. It refuses one with, or without, a snapshot. */
int group_spec_parse(const char *text, const struct spec_defaults *defaults,
		     bool snap, struct spec *spec, struct error *error);

/* Reads pool[/namespace], and leaves the rest of @spec empty. */
int place_parse(const char *text, struct spec *spec, struct error *error);
bool same_place(const struct spec *one, const struct spec *other);
/* Whether @place is this one, or its pool. */
bool place_holds(const struct spec *place, const char *pool,
		 const char *namespace);

/* The id by which @spec names its image, or NULL. */
const char *spec_id(const struct spec *spec);
/* Makes @spec take its image's name for an id. Gives -ENOENT if it is none. */
int spec_use_id(struct spec *spec, struct error *error);

/* These are to free(). The second finds @info by its image's id. */
char *info_spec(const struct image_info *info);
char *info_id_spec(const struct image_info *info);

/* The full form, to free(). */
char *spec_text(const struct spec *spec);

/*
 * A pinned spec, to free(), is for opening or finding a snapshot by its id and
 * its image's, whatever it is called by then. @spec serves only in messages.
 * Once the snapshot is gone it gives -ESTALE.
 */
char *spec_pin(const char *spec, const char *image_id, u64 snap_id);

struct pin {
	int spec_length;
	__be64 image_id;
	u64 snap_id;
};

/* Gives false if @text is not pinned. */
bool pin_parse(const char *text, struct pin *pin);

#endif
