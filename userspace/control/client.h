/* SPDX-License-Identifier: GPL-2.0 */
/* The blocking client of control.sock. */
#ifndef CONTROL_CLIENT_H
#define CONTROL_CLIENT_H

#include "control/message.h"

/*
 * Connects to the socket @name in the run folder and gives its descriptor. With
 * no daemon that is -ECONNREFUSED, and @error says what to do.
 */
int client_connect(const char *name, struct error *error);

/*
 * Makes one call on a connection of its own. Takes over @params, which may be
 * NULL. On success *@result, if wanted, is a reference for the caller to put.
 */
int client_call(const char *method, json_object *params, json_object **result,
		struct error *error);

/* The same, and lends each report of progress to @progress. */
int client_stream(const char *method, json_object *params,
		  void (*progress)(void *arg, json_object *report), void *arg,
		  json_object **result, struct error *error);

/*
 * Gathers the "images" of a method that gives them a page at a time, for as
 * long as it says "more". Each call goes on "after" the last row's @cursor,
 * which is NULL if the rows are bare names.
 */
int client_list(const char *method, json_object *params, const char *cursor,
		json_object **out, struct error *error);

/* Gathers the pages of urbd.snap.List in the same way. */
int client_list_snapshots(json_object *params, json_object **out,
			  struct error *error);

/* A connection for several calls: stages and views last until it is closed. */
struct client;

int client_open(struct client **out, struct error *error);
/* As client_call(). */
int client_ask(struct client *client, const char *method, json_object *params,
	       json_object **result, struct error *error);
void client_close(struct client *client);

#endif
