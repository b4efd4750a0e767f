/* SPDX-License-Identifier: GPL-2.0 */
/* `--format xml`: a command's JSON, in elements that have rbd's names. */
#ifndef CLI_XML_H
#define CLI_XML_H

#include "base/json.h"
#include "cli/command.h"

/* The outermost element of what @command prints, and each item of a list. */
const char *xml_root(const struct command *command);
struct xml_name {
	char text[64];
};
struct xml_name xml_item(const char *list);

void xml_print(const struct args *args, json_object *value);

#endif
