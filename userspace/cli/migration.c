// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/image.h"
#include "cli/migration.h"
#include "cli/operands.h"
#include "cli/output.h"
#include "cli/shape.h"
#include "cli/source_spec.h"
#include "control/client.h"
#include "image/features.h"
#include "image/spec.h"

static int read_spec_file(const char *path, char *text, struct error *error)
{
	FILE *file = strcmp(path, "-") ? fopen(path, "re") : stdin;
	const size_t length =
		file ? fread(text, 1, SOURCE_SPEC_MAX_BYTES + 1, file) : 0;
	int err = 0;

	if (!file || ferror(file))
		err = fail(error, -errno, "cannot read '%s': %s", path,
			   strerror(errno));
	else if (length > SOURCE_SPEC_MAX_BYTES)
		err = fail(
			error, -EFBIG,
			"'%s' is too long to be a source spec: give a disk image as the first operand",
			path);
	if (file && file != stdin)
		fclose(file);
	return err;
}

/* Taken for raw, such a file would give a disk that holds the container. */
static int check_raw(const char *path, struct error *error)
{
	static const char *const magics[] = { "QFI\xfb", "KDMV", "vhdxfile",
					      "conectix",
					      "<<< Oracle VM VirtualBox" };
	const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char start[32] = "";
	bool known = false;

	if (fd < 0)
		return 0;
	if (pread(fd, start, sizeof(start), 0) > 0) {
		for (size_t i = 0; i < ARRAY_SIZE(magics); i++)
			known |= !memcmp(start, magics[i], strlen(magics[i]));
	}
	close(fd);
	if (!known)
		return 0;
	return fail(
		error, -EINVAL,
		"'%s' is not a raw image: serve it with 'qemu-nbd --read-only' and import its URI, or insist with --source-spec",
		path);
}

static int source_in_ceph(struct operands *operands, struct source *source)
{
	const int err = take_spec(operands, &source->address);

	if (!err)
		source->shown = xstrdup(source->address);
	return err;
}

static int source_of_operand(struct operands *operands, const char *here,
			     struct source *source)
{
	const struct args *args = operands->args;
	const char *word = args_value(args, "image") ?: args->operands[0];
	int err;

	if (is_ceph_spec(word) || is_ceph_spec(args_value(args, "pool")))
		return source_in_ceph(operands, source);
	if (!word || args_value(args, "image") || args_value(args, "snap") ||
	    (!strstr(word, "://") && strchr(word, '@') && access(word, F_OK)))
		return fail(
			operands->error, -EINVAL,
			"--import-only takes a raw file, an NBD URI or ceph:POOL/IMAGE@SNAP; for a local snapshot use 'urbd clone' and 'flatten'");
	operands->next++;
	err = source_from_word(word, here, source, operands->error);
	if (err || *source->address != '/')
		return err;
	return check_raw(source->address, operands->error);
}

/* With a source spec, the flags and the operand for a source name the image. */
static int read_import(struct operands *operands, struct source *source,
		       char **spec)
{
	const char *path = args_value(operands->args, "source-spec-path");
	const char *json = args_value(operands->args, "source-spec");
	char text[SOURCE_SPEC_MAX_BYTES + 2] = "";
	char *here = get_current_dir_name() ?: xstrdup("");
	int err = path ? read_spec_file(path, text, operands->error) : 0;

	if (!err && (path || json))
		err = source_from_json(json ?: text, here, source,
				       operands->error);
	else if (!err)
		err = source_of_operand(operands, here, source);
	free(here);
	if (!err && (path || json) && !args_value(operands->args, "dest"))
		return take_image(operands, spec);
	return err ?: take_dest_spec(operands, NULL, spec);
}

/*
 * With no destination it keeps its name, and unless told otherwise its place.
 */
static int read_move(struct operands *operands, struct source *source,
		     char **spec)
{
	const struct args *args = operands->args;
	const int err = take_image(operands, &source->address);
	const bool stays = !is_ceph_spec(source->address) &&
			   !args_value(args, "dest-pool") &&
			   !args_value(args, "dest-namespace");

	if (err)
		return err;
	return take_dest_spec(operands,
			      stays ? source->address :
				      strrchr(source->address, '/') + 1,
			      spec);
}

static int read_ends(const struct args *args, struct source *source,
		     char **spec, struct error *error)
{
	struct operands operands = { args, error, 0 };
	const int specs = !!args_value(args, "source-spec") +
			  !!args_value(args, "source-spec-path");
	int err;

	if (specs > 1)
		return fail(
			error, -EINVAL,
			"give --source-spec or --source-spec-path, not both");
	if (args_value(args, "import-only"))
		err = read_import(&operands, source, spec);
	else if (specs)
		err = fail(error, -EINVAL, "a source spec needs --import-only");
	else
		err = read_move(&operands, source, spec);
	return err ?: take_no_more(&operands);
}

static int source_shape(const char *spec, struct shape *shape,
			struct error *error)
{
	json_object *image;
	const int err = image_fetch(spec, &image, error);

	if (!err) {
		*shape = shape_of(image);
		shape->features &= FEATURES_SUPPORTED;
		json_object_put(image);
	}
	return err;
}

static int send_prepare(const struct args *args, const struct source *source,
			const char *spec, struct error *error)
{
	struct shape shape = { 0 };
	json_object *params;
	int err = source->shown ? default_shape(args, spec, &shape, error) :
				  source_shape(source->address, &shape, error);

	err = err ?: args_shape(args, &shape, error);
	if (err)
		return err;
	params = params_about(spec);
	json_set_string(params, "source", source->address);
	json_set_string(params, "import", source->shown);
	json_set_bool(params, "flatten", args_value(args, "flatten"));
	shape_params(params, &shape);
	return client_call("urbd.migration.Prepare", params, NULL, error);
}

static int prepare(const struct args *args, struct error *error)
{
	struct source source = { 0 };
	char *spec = NULL;
	const int err = read_ends(args, &source, &spec, error) ?:
				send_prepare(args, &source, spec, error);

	free(source.address);
	free(source.shown);
	free(spec);
	return err;
}

static int step(const struct args *args, const char *method, const char *what,
		bool force, struct error *error)
{
	json_object *params;
	const int err = spec_params(args, &params, error);

	if (err)
		return err;
	if (force)
		json_set_bool(params, "force", true);
	return call_with_progress(args, what, method, params, NULL, error);
}

static int execute(const struct args *args, struct error *error)
{
	return step(args, "urbd.migration.Execute", "Image migration", false,
		    error);
}

static int commit(const struct args *args, struct error *error)
{
	return step(args, "urbd.migration.Commit", "Commit image migration",
		    args_value(args, "force"), error);
}

static int abort_migration(const struct args *args, struct error *error)
{
	return step(args, "urbd.migration.Abort", "Abort image migration",
		    args_value(args, "force"), error);
}

static const char *field(json_object *status, const char *end, const char *name)
{
	char key[32];

	snprintf(key, sizeof(key), "%s_%s", end, name);
	return json_get_string(status, key);
}

static void print_end(json_object *status, const char *title, const char *end)
{
	const char *namespace = field(status, end, "pool_namespace");
	const char *id = field(status, end, "image_id");

	printf("\t%s: %s/%s%s%s", title, field(status, end, "pool_name"),
	       namespace, *namespace ? "/" : "",
	       field(status, end, "image_name"));
	if (*id)
		printf(" (%s)", id);
	putchar('\n');
}

void print_migration(json_object *status)
{
	const char *source = json_get_string(status, "source_spec");
	char *text;

	if (!status)
		return;
	puts("Migration:");
	text = escape_text(source ?: "");
	if (source)
		printf("\tsource: %s\n", text);
	else
		print_end(status, "source", "source");
	free(text);
	print_end(status, "destination", "dest");
	text = escape_text(json_get_string(status, "state_description"));
	printf("\tstate: %s%s%s%s\n", json_get_string(status, "state"),
	       *text ? " (" : "", text, *text ? ")" : "");
	free(text);
}

const struct command migration_commands[] = {
	{
		.name = "migration prepare",
		.operands = "SPEC [DEST]",
		.max_operands = 2,
		.summary =
			"Begin to move an image that is in use, or to import a disk",
		.example = "urbd migration prepare disk vms/disk",
		.flags = FLAGS(
			IMAGE_FLAGS, SNAP_FLAG, DEST_FLAGS, SHAPE_FLAGS,
			FLAG("import-only", 0, NULL,
			     "SPEC is a raw file, an NBD URI or a snapshot in Ceph, and is only read"),
			FLAG("source-spec", 0, "JSON",
			     "the source of an import, as rbd takes it"),
			FLAG("source-spec-path", 0, "PATH",
			     "the same from a file, or from stdin with -"),
			FLAG("flatten", 0, NULL,
			     "make a clone independent of its parent")),
		.run = prepare,
	},
	{
		.name = "migration execute",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Copy the data of a prepared migration",
		.example = "urbd migration execute vms/disk",
		.flags = FLAGS(IMAGE_FLAGS, PROGRESS_FLAG),
		.run = execute,
	},
	{
		.name = "migration commit",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Make an executed migration final",
		.example = "urbd migration commit vms/disk",
		.flags = FLAGS(
			IMAGE_FLAGS, PROGRESS_FLAG,
			FLAG("force", 0, NULL,
			     "leave the migration's own snapshots in a source in Ceph")),
		.run = commit,
	},
	{
		.name = "migration abort",
		.operands = "SPEC",
		.max_operands = 1,
		.summary = "Undo a migration, and keep what was written",
		.example = "urbd migration abort vms/disk",
		.flags = FLAGS(
			IMAGE_FLAGS, PROGRESS_FLAG,
			FLAG("force", 0, NULL,
			     "lose the writes to an import; do not clean up in Ceph")),
		.run = abort_migration,
	},
	{ 0 },
};
