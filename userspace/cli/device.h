/* SPDX-License-Identifier: GPL-2.0 */
/* The kinds of block device that `urbd device` maps, lists and unmaps. */
#ifndef CLI_DEVICE_H
#define CLI_DEVICE_H

#include "cli/map_options.h"

/* All give 0, or a negative errno with its reason in @error. */
struct device_kind {
	const char *name; /* as -t takes it */
	/* @spec is in its full form. *@path is the device's, to free(). */
	int (*map)(const char *spec, const struct map_options *options,
		   char **path, struct error *error);
	/*
	 * Calls device_row() for each device of urbd's. Needs no daemon and no
	 * privilege, and finds nothing if the driver is not loaded.
	 */
	int (*list)(json_object *rows, struct error *error);
	/*
	 * Gives -EBUSY for a device in use, unless @force. The caller then
	 * finds out who uses it, and may try again.
	 */
	int (*unmap)(u32 id, bool force, struct error *error);
};

extern const struct device_kind module_device_kind;
extern const struct device_kind nbd_device_kind;

struct spec;

/* Adds the device @path, whose number is @id, to a listing. */
void device_row(json_object *rows, u32 id, const struct spec *spec,
		const char *path);

/* The full spec of a row, to free(). */
char *device_row_spec(json_object *row);

/* Lists the devices of the kind @only, or with NULL of all kinds. */
int device_rows(const struct device_kind *only, json_object *rows,
		struct error *error);

/* Loads the kernel module @name unless it is loaded or built in. */
int load_module(const char *name, struct error *error);

#endif
