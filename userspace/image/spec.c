// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/endian.h"
#include "base/text.h"
#include "image/spec.h"

const char *default_pool = DEFAULT_POOL;

int label_check(const char *name, const char *what, struct error *error)
{
	if (!*name)
		return fail(error, -EINVAL, "the %s name is empty", what);
	if (strlen(name) > NAME_MAX_BYTES)
		return fail(error, -ENAMETOOLONG,
			    "the %s name is longer than %d bytes", what,
			    NAME_MAX_BYTES);
	for (const char *at = name; *at; at += printable_length(at)) {
		if (!printable_length(at))
			return fail(
				error, -EINVAL,
				"the %s name contains the byte 0x%02x, which is a control character or not UTF-8",
				what, (u8)*at);
	}
	return 0;
}

int name_check(const char *name, const char *what, struct error *error)
{
	const int err = label_check(name, what, error);

	if (!err && strpbrk(name, "/@"))
		return fail(
			error, -EINVAL,
			"the %s name '%s' contains '/' or '@': a spec is [pool/[namespace/]]image[@snap]",
			what, name);
	return err;
}

void name_copy(char to[NAME_MAX_BYTES + 1], const char *name)
{
	snprintf(to, NAME_MAX_BYTES + 1, "%s", name);
}

static bool id_at(const char *text)
{
	return strspn(text, "0123456789abcdef") == ID_DIGITS;
}

static bool is_id(const char *image)
{
	return *image == '/' && id_at(image + 1) && !image[1 + ID_DIGITS];
}

const char *spec_id(const struct spec *spec)
{
	return *spec->image == '/' ? spec->image + 1 : NULL;
}

int spec_use_id(struct spec *spec, struct error *error)
{
	if (!id_at(spec->image) || spec->image[ID_DIGITS])
		return fail(
			error, -ENOENT,
			"there is no image with the id '%s': an id has %d hex digits, as 'urbd trash ls' and 'urbd info' show",
			spec->image, ID_DIGITS);
	memmove(spec->image + 1, spec->image, ID_DIGITS + 1);
	*spec->image = '/';
	return 0;
}

/* Copies @name to @part; NULL makes it empty. */
static int take(char *part, const char *name, const char *what,
		struct error *error)
{
	const int err = name ? name_check(name, what, error) : 0;

	*part = '\0';
	if (name && !err)
		name_copy(part, name);
	return err;
}

static const char *unless_empty(const char *text)
{
	return text && *text ? text : NULL;
}

bool is_ceph_spec(const char *text)
{
	return text && has_prefix(text, CEPH_PREFIX);
}

int spec_parse(const char *text, const struct spec_defaults *defaults,
	       struct spec *spec, struct error *error)
{
	struct spec_defaults parts = { 0 };
	char *const copy = xstrdup(text);
	char *snap = copy;
	char *image = strsep(&snap, "@"), *in_ceph = NULL;
	int err;

	if (defaults)
		parts = *defaults;
	parts.pool = unless_empty(parts.pool) ?: default_pool;
	parts.namespace = unless_empty(parts.namespace);
	if (strchr(image, '/') && !is_id(image)) {
		parts.pool = strsep(&image, "/");
	} else if (is_ceph_spec(image)) {
		image += strlen(CEPH_PREFIX);
		if (!is_ceph_spec(parts.pool))
			in_ceph = format_text(CEPH_PREFIX "%s", parts.pool);
		parts.pool = in_ceph ?: parts.pool;
	}
	if (strchr(image, '/') && !is_id(image))
		parts.namespace = strsep(&image, "/");
	err = take(spec->pool, parts.pool, "pool", error);
	err = err ?: take(spec->namespace, parts.namespace, "namespace", error);
	if (is_id(image))
		name_copy(spec->image, image);
	else
		err = err ?: take(spec->image, image, "image", error);
	err = err ?: take(spec->snap, snap ?: parts.snap, "snapshot", error);
	free(in_ceph);
	free(copy);
	return err;
}

int group_spec_parse(const char *text, const struct spec_defaults *defaults,
		     bool snap, struct spec *spec, struct error *error)
{
	const int err = spec_parse(text, defaults, spec, error);

	if (err)
		return err;
	if (snap && !*spec->snap)
		return fail(
			error, -EINVAL,
			"snapshot name was not specified: write GROUP@SNAPSHOT");
	if (!snap && *spec->snap)
		return fail(error, -EINVAL,
			    "this command takes a group, not a snapshot");
	return name_check(spec->image, "group", error);
}

int place_parse(const char *text, struct spec *spec, struct error *error)
{
	char *const copy = xstrdup(text);
	char *namespace = copy;
	const char *pool = strsep(&namespace, "/");
	int err;

	*spec = (struct spec){ 0 };
	err = take(spec->pool, pool, "pool", error);
	err = err   ?:
		      take(spec->namespace, unless_empty(namespace),
			   "namespace", error);
	free(copy);
	return err;
}

bool same_place(const struct spec *one, const struct spec *other)
{
	return !strcmp(one->pool, other->pool) &&
	       !strcmp(one->namespace, other->namespace);
}

bool place_holds(const struct spec *place, const char *pool,
		 const char *namespace)
{
	return !strcmp(place->pool, pool) &&
	       (!*place->namespace || !strcmp(place->namespace, namespace));
}

static char *spec_with(const struct image_info *info, const char *image)
{
	return format_text("%s/%s%s%s%s%s", info->pool, info->namespace,
			   *info->namespace ? "/" : "", image,
			   *info->snap ? "@" : "", info->snap);
}

char *info_spec(const struct image_info *info)
{
	return spec_with(info, info->name);
}

char *info_id_spec(const struct image_info *info)
{
	char image[1 + ID_DIGITS + 1];
	__be64 id;

	memcpy(&id, info->uuid, sizeof(id));
	snprintf(image, sizeof(image), "/%016llx", (u64)be64_to_cpu(id));
	return spec_with(info, image);
}

char *spec_text(const struct spec *spec)
{
	return format_text("%s/%s%s%s%s%s", spec->pool, spec->namespace,
			   *spec->namespace ? "/" : "", spec->image,
			   *spec->snap ? "@" : "", spec->snap);
}

char *spec_pin(const char *spec, const char *image_id, u64 snap_id)
{
	return format_text("%s@%s.%llu", spec, image_id, snap_id);
}

bool pin_parse(const char *text, struct pin *pin)
{
	const char *at = strrchr(text, '@');
	char *end;

	if (at == strchr(text, '@'))
		return false;
	pin->spec_length = (int)(at - text);
	pin->image_id = cpu_to_be64(strtoull(at + 1, &end, 16));
	if (end != at + 1 + 2 * sizeof(pin->image_id) || *end != '.')
		return false;
	pin->snap_id = strtoull(end + 1, &end, 10);
	return pin->snap_id && !*end;
}
