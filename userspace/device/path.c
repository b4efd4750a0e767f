// SPDX-License-Identifier: GPL-2.0
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "device/path.h"

bool same_file(const char *a, const char *b)
{
	struct stat x, y;

	if (a && !strcmp(a, b))
		return true;
	if (!a || stat(a, &x) || stat(b, &y))
		return false;
	if (S_ISBLK(x.st_mode) && S_ISBLK(y.st_mode))
		return x.st_rdev == y.st_rdev;
	return x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

/* A name such as /dev/sdb may be another disk's after the next boot. */
static char *disk_name(const char *path, size_t limit)
{
	char *name = NULL;
	struct stat st;
	glob_t links;

	if (lstat(path, &st) || !S_ISBLK(st.st_mode) ||
	    glob("/dev/disk/by-id/*", 0, NULL, &links))
		return NULL;
	for (size_t i = 0; i < links.gl_pathc && !name; i++)
		if (strlen(links.gl_pathv[i]) < limit &&
		    same_file(links.gl_pathv[i], path))
			name = xstrdup(links.gl_pathv[i]);
	globfree(&links);
	return name;
}

char *lasting_path(const char *path, size_t limit)
{
	char *const copy = xstrdup(path), *const other = xstrdup(path);
	char *const folder = *path ? realpath(dirname(copy), NULL) : NULL;
	char *name = disk_name(path, limit);

	if (!name)
		name = folder ? format_text("%s/%s", folder[1] ? folder : "",
					    basename(other)) :
				xstrdup(path);
	free(folder);
	free(other);
	free(copy);
	return name;
}
