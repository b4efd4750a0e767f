/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A file that gets its name only once it is complete and durable, and never
 * replaces another. A process has one at a time.
 */
#ifndef CLI_NEWFILE_H
#define CLI_NEWFILE_H

#include "base/report.h"

/* Gives a descriptor for writing, or a negative errno. */
int newfile_create(const char *path);
/* @fd has been synced. Gives -EEXIST if @path has been taken meanwhile. */
int newfile_publish(int fd, const char *path);
/* Removes what was not published. */
void newfile_end(void);

/* Opens the file behind @fd again, with other @flags. */
int reopen(int fd, int flags);

#endif
