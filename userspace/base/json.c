// SPDX-License-Identifier: GPL-2.0
#include "base/json.h"

void json_set(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
}

void json_set_string(json_object *object, const char *key, const char *value)
{
	if (value)
		json_set(object, key, json_object_new_string(value));
}

void json_set_u64(json_object *object, const char *key, u64 value)
{
	json_set(object, key, json_object_new_uint64(value));
}

void json_set_bool(json_object *object, const char *key, bool value)
{
	json_set(object, key, json_object_new_boolean(value));
}

json_object *json_get(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

const char *json_get_string(json_object *object, const char *key)
{
	return json_object_get_string(json_get(object, key));
}

u64 json_get_u64(json_object *object, const char *key)
{
	return json_object_get_uint64(json_get(object, key));
}

bool json_get_bool(json_object *object, const char *key)
{
	return json_object_get_boolean(json_get(object, key));
}

json_object *json_item(json_object *array, size_t i)
{
	if (!json_object_is_type(array, json_type_array))
		return NULL;
	return json_object_array_get_idx(array, i);
}

json_object *json_append(json_object *array)
{
	json_object *entry = json_object_new_object();

	json_object_array_add(array, entry);
	return entry;
}

void json_append_string(void *array, const char *text)
{
	json_object_array_add(array, json_object_new_string(text));
}
