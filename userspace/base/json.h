/* SPDX-License-Identifier: GPL-2.0 */
/* Short forms of json-c's calls. Any thread may call. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <json-c/json.h>

#include "base/base.h"

/* Setting a NULL string adds nothing. json_set() takes over @value. */
void json_set(json_object *object, const char *key, json_object *value);
void json_set_string(json_object *object, const char *key, const char *value);
void json_set_u64(json_object *object, const char *key, u64 value);
void json_set_bool(json_object *object, const char *key, bool value);

/* These give NULL, 0 or false for what is absent. @object owns the result. */
json_object *json_get(json_object *object, const char *key);
const char *json_get_string(json_object *object, const char *key);
u64 json_get_u64(json_object *object, const char *key);
bool json_get_bool(json_object *object, const char *key);

/* Appends an empty object to @array, which owns it. */
json_object *json_append(json_object *array);
/* It suits the callers that visit names. */
void json_append_string(void *array, const char *text);

/* Item @i of @array, or NULL if there is none. */
json_object *json_item(json_object *array, size_t i);

#define json_for_each(item, array)                                     \
	for (size_t item##_i = 0; (item = json_item(array, item##_i)); \
	     item##_i++)

#endif
