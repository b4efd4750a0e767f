// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>

#include "base/text.h"
#include "cli/xml.h"

/* Tables of these end with an empty entry. */
struct naming {
	const char *of, *name;
};

/* By command. */
static const struct naming roots[] = {
	{ "children", "children" },
	{ "config global list", "config" },
	{ "config image list", "config" },
	{ "config pool list", "config" },
	{ "device list", "devices" },
	{ "diff", "extents" },
	{ "disk-usage", "stats" },
	{ "group image list", "images" },
	{ "group list", "groups" },
	{ "group snap list", "group_snaps" },
	{ "image-meta list", "metadatas" },
	{ "info", "image" },
	{ "list", "images" },
	{ "list-mapped", "devices" },
	{ "lock list", "locks" },
	{ "mirror image status", "image" },
	{ "mirror pool info", "mirror" },
	{ "mirror pool status", "status" },
	{ "mirror snapshot schedule list", "schedules" },
	{ "mirror snapshot schedule status", "scheduled_images" },
	{ "namespace list", "namespaces" },
	{ "perf image iostat", "images" },
	{ "pool stats", "stats" },
	{ "snap list", "snapshots" },
	{ "status", "status" },
	{ "trash list", "trash" },
	{ "trash purge schedule list", "schedules" },
	{ "trash purge schedule status", "scheduled" },
	{ 0 },
};

/* By list, where its name is not simply the plural. */
static const struct naming items[] = {
	{ "children", "child" },
	{ "config", "option" },
	{ "scheduled_images", "image" },
	{ "trash", "image" },
	{ 0 },
};

static const char *look_up(const struct naming *table, const char *of)
{
	while (table->of && strcmp(table->of, of) != 0)
		table++;
	return table->name;
}

const char *xml_root(const struct command *command)
{
	return look_up(roots, command->name) ?: "result";
}

struct xml_name xml_item(const char *list)
{
	const char *odd = look_up(items, list);
	const int stem = (int)strlen(list) - 1;
	struct xml_name name;

	if (!odd && stem > 0 && list[stem] == 's')
		snprintf(name.text, sizeof(name.text), "%.*s", stem, list);
	else
		snprintf(name.text, sizeof(name.text), "%s", odd ?: "item");
	return name;
}

/* How many bytes of @text make a character that a name may have there, or 0. */
static int name_length(const char *text, bool first)
{
	wchar_t letter = 0;
	const int length = mbtowc(&letter, text, MB_LEN_MAX);

	if (letter >= 0xc0 && letter < 0x2070)
		return iswalpha(letter) ? length : 0;
	if (letter > 0x3000 && letter < 0xd800)
		return length;
	return (isalpha((u8)*text) || *text == '_' ||
		(!first && strchr("0123456789-.", *text)));
}

/* A user's key may hold what a name cannot. As in rbd, a space becomes '_'. */
static void print_tag(const char *opening, const char *name)
{
	const char *at = name;

	printf("%s%s", opening, *name ? "" : "_");
	while (*at) {
		const int length = name_length(at, at == name);

		if (length)
			printf("%.*s", length, at);
		else if (*at == ' ')
			putchar('_');
		else
			printf("_x%02x_", (u8)*at);
		at += MAX(length, 1);
	}
	putchar('>');
}

/* XML has no way to write the other control characters, U+FFFE or U+FFFF. */
static void print_content(const char *text)
{
	static const char special[] = "&<>\"'\t\n\r";
	static const char *const written[] = { "&amp;",	 "&lt;",   "&gt;",
					       "&quot;", "&apos;", "\t",
					       "\n",	 "&#xd;" };

	for (int length; *text; text += MAX(length, 1)) {
		const char *found = strchr(special, *text);

		length = (int)printable_length(text);
		if (has_prefix(text, "\xef\xbf\xbe") ||
		    has_prefix(text, "\xef\xbf\xbf"))
			length = 0;
		if (found)
			fputs(written[found - special], stdout);
		else if (length)
			printf("%.*s", length, text);
		else
			printf("\\x%02x", (u8)*text);
	}
}

/* What rbd calls @item in the list @list. */
static struct xml_name item_name(const char *list, json_object *item, int depth)
{
	if (!depth && json_object_is_type(item, json_type_string))
		return xml_item("names");
	if (!depth && !strcmp(list, "images") && json_get(item, "snapshot"))
		return xml_item("snapshots");
	return xml_item(list);
}

static void print_element(const char *name, json_object *value, int depth,
			  bool pretty)
{
	const bool is_list = json_object_is_type(value, json_type_array);
	const bool nests =
		is_list || json_object_is_type(value, json_type_object);
	const char *newline = pretty ? "\n" : "";
	const int indent = pretty ? depth : 0;
	json_object *item;

	printf("%*s", indent, "");
	print_tag("<", name);
	printf("%s", nests ? newline : "");
	if (is_list) {
		json_for_each(item, value)
			print_element(item_name(name, item, depth).text, item,
				      depth + 1, pretty);
	} else if (nests) {
		json_object_object_foreach(value, key, member)
			print_element(key, member, depth + 1, pretty);
	} else {
		print_content(json_object_get_string(value) ?: "");
	}
	printf("%*s", nests ? indent : 0, "");
	print_tag("</", name);
	printf("%s", newline);
}

void xml_print(const struct args *args, json_object *value)
{
	/* The schedules of one level are printed without it. */
	const bool bare = json_get(json_item(value, 0), "interval");

	print_element(bare ? "items" : xml_root(args->command), value, 0,
		      args_value(args, "pretty-format"));
	putchar('\n');
}
