// SPDX-License-Identifier: GPL-2.0
/* Loading kernel modules. */
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "cli/device.h"
#include "cli/lazy_libkmod.h"

/*
 * For a program in a build tree's build/ folder, the module that `make module`
 * left in the tree, to free(). It must belong to whoever owns the program.
 */
static char *built_module(const char *name)
{
	char *program = realpath("/proc/self/exe", NULL);
	struct stat ours, theirs;
	char *path;

	if (!program || stat(program, &ours)) {
		free(program);
		return NULL;
	}
	path = format_text("%s/%s.ko", dirname(dirname(program)), name);
	free(program);
	if (!stat(path, &theirs) &&
	    (theirs.st_uid == ours.st_uid || !theirs.st_uid))
		return path;
	free(path);
	return NULL;
}

static int insert_installed(struct kmod_ctx *kmod, const char *name)
{
	struct kmod_module *module;
	int err = kmod_module_new_from_name(kmod, name, &module);

	if (err)
		return err;
	err = kmod_module_probe_insert_module(module, 0, NULL, NULL, NULL,
					      NULL);
	kmod_module_unref(module);
	return err;
}

static int insert_built(struct kmod_ctx *kmod, const char *name)
{
	char *path = built_module(name);
	struct kmod_module *module;
	int err;

	if (!path)
		return -ENOENT;
	err = kmod_module_new_from_path(kmod, path, &module);
	free(path);
	if (err)
		return err;
	err = kmod_module_insert_module(module, 0, NULL);
	kmod_module_unref(module);
	return err == -EEXIST ? 0 : err;
}

/* With a context of its own, as one remembers a module that it did not find. */
static int try_insert(int (*insert)(struct kmod_ctx *kmod, const char *name),
		      const char *name)
{
	struct kmod_ctx *kmod = kmod_new(NULL, NULL);
	int err;

	if (!kmod)
		return -ENOMEM;
	kmod_set_log_priority(kmod, 0);
	err = insert(kmod, name);
	kmod_unref(kmod);
	return err;
}

static const char *advice(const char *name, int err)
{
	switch (-err) {
	case ENOENT:
		return strcmp(name, "urbd") ?
			       "install the kernel's modules" :
			       "build it with 'make module', or map with '-t nbd'";
	case EPERM:
		return "run the command as root, outside any container";
	case ENOSYS:
		return "this kernel takes no modules, so use an NBD client such as QEMU";
	case ENOEXEC:
	case EINVAL:
		return "it may have been built for another kernel (see dmesg)";
	case EKEYREJECTED:
	case ENOKEY:
		return "sign it with a key that Secure Boot trusts, or map with '-t nbd'";
	default:
		return "see dmesg";
	}
}

int load_module(const char *name, struct error *error)
{
	int err = try_insert(insert_installed, name);
	struct utsname kernel;

	if (err == -ENOENT)
		err = try_insert(insert_built, name);
	if (!err)
		return 0;
	err = err < 0 ? err : -EIO;
	uname(&kernel);
	return fail(error, err,
		    "cannot load the %s module for Linux %s (%s): %s", name,
		    kernel.release,
		    err == -ENOENT ? "there is none" : strerror(-err),
		    advice(name, err));
}
