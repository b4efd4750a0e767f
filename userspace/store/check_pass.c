// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "store/check_pass.h"
#include "store/used.h"

#define TOLD_PER_KIND 20

void pass_fault(struct pass *pass, enum check_kind kind, const char *format,
		...)
{
	const struct check_options *options = pass->check->options;
	struct error line;
	va_list args;

	if (++pass->faults[kind] > TOLD_PER_KIND || pass->quiet ||
	    !options->fault)
		return;
	va_start(args, format);
	vsnprintf(line.text, sizeof(line.text), format, args);
	va_end(args);
	options->fault(options->arg, kind, line.text);
}

void pass_lost(struct pass *pass, const char *what, int err)
{
	pass->blind = true;
	pass_fault(pass, CHECK_LOST, "%s %s", what, unreadable_text(err));
}

void pass_progress(struct pass *pass, u32 half, u64 done, u64 total)
{
	struct check *check = pass->check;
	const u64 within = done < total ? 50 * done / total : 50;
	const u32 percent =
		(100 * check->passes_done + 50 * half + within) / check->passes;

	if (percent <= check->percent || !check->options->progress)
		return;
	check->percent = percent;
	check->options->progress(check->options->arg, percent);
}

static int by_id(const void *a, const void *b)
{
	const struct check_layer *x = a, *y = b;

	return (x->id > y->id) - (x->id < y->id);
}

struct loader {
	struct pass *pass;
	struct error *error;
};

static int load_record(void *arg, struct slice key, struct slice value)
{
	struct loader *loader = arg;
	struct check_catalog *catalog = loader->pass->check->catalog;
	const int err = catalog->record(catalog, key, value, loader->error);

	if (err == -EOPNOTSUPP)
		return err;
	if (err)
		pass_fault(loader->pass, CHECK_CATALOG, "%s",
			   loader->error->text);
	return 0;
}

int pass_read_catalog(struct pass *pass, struct error *error)
{
	struct check_catalog *catalog = pass->check->catalog;
	struct loader loader = { pass, error };
	const struct slice none = { 0 };
	const int err =
		kv_scan(pass->kv, KV_CATALOG, none, none, load_record, &loader);

	if (err == -EOPNOTSUPP)
		return err;
	if (err)
		pass_fault(pass, CHECK_CATALOG, "the catalog %s",
			   unreadable_text(err));
	else if (!pass->faults[CHECK_CATALOG] &&
		 catalog->finish(catalog, error))
		pass_fault(pass, CHECK_CATALOG, "%s", error->text);
	pass->check->catalog_faults = pass->faults[CHECK_CATALOG];
	if (catalog->nr_layers)
		qsort(catalog->layers, catalog->nr_layers,
		      sizeof(*catalog->layers), by_id);
	return 0;
}

const struct check_layer *pass_layer(const struct pass *pass, u64 id)
{
	const struct check_catalog *catalog = pass->check->catalog;
	const struct check_layer key = { .id = id };

	if (!catalog->nr_layers)
		return NULL;
	return bsearch(&key, catalog->layers, catalog->nr_layers, sizeof(key),
		       by_id);
}

int pass_commit(struct pass *pass)
{
	struct kv_batch *batch = pass->batch;

	used_flip(batch, &pass->relisted);
	pass->relisted.count = 0;
	pass->batch = kv_batch_new(pass->kv);
	pass->batch_pages = 0;
	return kv_commit(batch);
}
