// SPDX-License-Identifier: GPL-2.0
#include "control/message.h"

json_object *message_parse(const char *text, size_t len)
{
	json_tokener *tokener = json_tokener_new();
	json_object *message;

	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	message = json_tokener_parse_ex(tokener, text, (int)len);
	json_tokener_free(tokener);
	if (json_object_is_type(message, json_type_object))
		return message;
	json_object_put(message);
	return NULL;
}

const char *message_text(json_object *message, size_t *len)
{
	const char *text = json_object_to_json_string_length(
		message, JSON_C_TO_STRING_NOSLASHESCAPE, len);

	++*len;
	return text;
}
