// SPDX-License-Identifier: GPL-2.0
#include "remote/whereabouts.h"

json_object *whereabouts_of(const struct remote *remote)
{
	json_object *whereabouts = json_object_new_object();

	json_set_string(whereabouts, "address", remote->address);
	json_set_string(whereabouts, "connection", remote->connection);
	if (*remote->info.identity)
		json_set_string(whereabouts, "identity", remote->info.identity);
	return whereabouts;
}

struct remote_options whereabouts_options(json_object *whereabouts)
{
	return (struct remote_options){
		.address = json_get_string(whereabouts, "address") ?: "",
		.connection = json_get_string(whereabouts, "connection"),
		.identity = json_get_string(whereabouts, "identity"),
	};
}
