/* SPDX-License-Identifier: GPL-2.0 */
/* Places, ids and the specs in the daemon's replies. */
#ifndef CLI_NAMES_H
#define CLI_NAMES_H

#include "cli/command.h"
#include "control/message.h"

/* A call's parameters, with the "pool" that @operand and POOL_FLAGS name. */
int place_params(const struct args *args, const char *operand,
		 json_object **params, struct error *error);
/* The same with the "spec" of an operand [pool/[namespace/]]id. */
int trashed_params(const struct args *args, json_object **params,
		   struct error *error);

/* Of an entry with "pool", "pool_namespace", "image" and maybe "snapshot". */
char *entry_spec(json_object *entry);
/* The same by its "id", which also holds in the trash. Both are to free(). */
char *entry_id_spec(json_object *entry);
/* Orders such entries, for json_object_array_sort(). */
int entry_compare(const void *one, const void *other);

/* Calls @method, which takes over @params, and prints the "names" it gives. */
int list_names(const struct args *args, const char *method, json_object *params,
	       struct error *error);

#endif
