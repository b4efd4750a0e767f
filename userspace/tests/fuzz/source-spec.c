// SPDX-License-Identifier: GPL-2.0
/*
 * The input is a source spec, a word, and the URI of a spec. What is accepted
 * is a path from the root or an NBD URI, and what is shown of it means the
 * same.
 */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/source_spec.h"

#define HERE "/a folder"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void check(int err, struct source *source)
{
	struct source again;
	struct error error;

	if (err)
		return;
	assert(*source->address == '/' || has_prefix(source->address, "nbd"));
	assert(!source_from_json(source->shown, "/other", &again, &error));
	assert(!strcmp(again.address, source->address));
	free(again.address);
	free(again.shown);
	free(source->address);
	free(source->shown);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	char *text = memcpy(xzalloc(size + 1), data, size);
	char *spec = format_text(
		"{\"type\":\"raw\",\"stream\":{\"type\":\"nbd\",\"uri\":\"nbd+unix:///%s\"}}",
		text);
	struct source source;
	struct error error;

	check(source_from_json(text, HERE, &source, &error), &source);
	check(source_from_word(text, HERE, &source, &error), &source);
	check(source_from_json(spec, HERE, &source, &error), &source);
	free(spec);
	free(text);
	return 0;
}
