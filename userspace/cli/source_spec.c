// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/source_spec.h"

#define SOCKET_KEY "socket="

static bool is_uri(const char *word)
{
	const size_t scheme = strspn(word, "abcdefghijklmnopqrstuvwxyz+");

	return scheme && has_prefix(word + scheme, "://");
}

static char *percent_encode(const char *path)
{
	char *const encoded = xzalloc(3 * strlen(path) + 1);
	char *end = encoded;

	for (const u8 *c = (const u8 *)path; *c; c++) {
		if (*c == '/' || (isascii(*c) && isalnum(*c)))
			*end++ = (char)*c;
		else
			end += sprintf(end, "%%%02X", *c);
	}
	return encoded;
}

/* The daemon has another working folder. */
static char *absolute_uri(const char *uri, const char *here)
{
	const char *path = strchr(uri, '?');
	char *folder, *absolute;

	while (path && !has_prefix(path + 1, SOCKET_KEY))
		path = strpbrk(path + 1, "&;");
	path = path ? path + 1 + strlen(SOCKET_KEY) : "/";
	if (*path == '/' || !strncasecmp(path, "%2f", 3))
		return xstrdup(uri);
	folder = percent_encode(here);
	absolute =
		format_text("%.*s%s/%s", (int)(path - uri), uri, folder, path);
	free(folder);
	return absolute;
}

static char *show(const char *address)
{
	json_object *spec = json_object_new_object();
	json_object *stream = json_object_new_object();
	const bool file = *address == '/';
	char *text;

	json_set_string(stream, file ? "file_path" : "type",
			file ? address : "nbd");
	json_set_string(stream, file ? "type" : "uri", file ? "file" : address);
	json_set(spec, "stream", stream);
	json_set_string(spec, "type", "raw");
	text = xstrdup(json_object_to_json_string_ext(
		spec, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(spec);
	return text;
}

static int take(const char *word, bool uri, const char *here,
		struct source *source, struct error *error)
{
	if (!word || !*word)
		return fail(error, -EINVAL, "the source has no %s",
			    uri ? "\"uri\"" : "\"file_path\"");
	if (uri && (!is_uri(word) || !has_prefix(word, "nbd")))
		return fail(
			error, -EINVAL,
			"'%s' is no NBD URI, such as nbd://HOST/EXPORT; nbdkit can serve other sources as one",
			word);
	if (uri)
		source->address = absolute_uri(word, here);
	else if (*word == '/')
		source->address = xstrdup(word);
	else
		source->address = format_text("%s/%s", here, word);
	source->shown = show(source->address);
	return 0;
}

int source_from_word(const char *word, const char *here, struct source *source,
		     struct error *error)
{
	return take(word, is_uri(word), here, source, error);
}

/* NULL unless it is a string with no zero byte. */
static const char *text_of(json_object *object, const char *key)
{
	json_object *value = json_get(object, key);
	const char *text = json_object_is_type(value, json_type_string) ?
				   json_object_get_string(value) :
				   NULL;

	return text && strlen(text) == (size_t)json_object_get_string_len(
					       value) ?
		       text :
		       NULL;
}

static int read_spec(json_object *spec, const char *here, struct source *source,
		     struct error *error)
{
	json_object *stream = json_get(spec, "stream");
	const char *format = text_of(spec, "type");
	const char *kind = text_of(stream, "type");

	if (format && !strcmp(format, "native"))
		return fail(
			error, -ENOSYS,
			"the format 'native' is not supported: give ceph:POOL/IMAGE@SNAP as the source, or use 'urbd clone' and 'flatten'");
	if (format && strcmp(format, "raw") != 0)
		return fail(
			error, -ENOSYS,
			"the format '%s' is not supported: serve the file with 'qemu-nbd --read-only', and import its URI",
			format);
	if (!format || !kind)
		return fail(
			error, -EINVAL,
			"a source spec needs \"type\": \"raw\" and a \"stream\" with a \"type\"");
	if (json_item(json_get(spec, "snapshots"), 0))
		return fail(
			error, -ENOSYS,
			"a source's \"snapshots\" are not supported: leave them out, or use 'urbd import' and 'import-diff'");
	if (!strcmp(kind, "file"))
		return take(text_of(stream, "file_path"), false, here, source,
			    error);
	if (!strcmp(kind, "nbd"))
		return take(text_of(stream, "uri"), true, here, source, error);
	return fail(
		error, -ENOSYS,
		"the stream type '%s' is not supported: use 'file' or 'nbd'; nbdkit can serve HTTP and S3 as NBD",
		kind);
}

int source_from_json(const char *text, const char *here, struct source *source,
		     struct error *error)
{
	enum json_tokener_error fault;
	json_object *spec;
	int err;

	if (has_prefix(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	spec = json_tokener_parse_verbose(text, &fault);
	if (json_object_is_type(spec, json_type_object))
		err = read_spec(spec, here, source, error);
	else
		err = fail(error, -EBADMSG, "the source spec is %s%s",
			   fault ? "not JSON: " : "no JSON object",
			   fault ? json_tokener_error_desc(fault) : "");
	json_object_put(spec);
	return err;
}
