// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/listing.h"
#include "cli/output.h"
#include "cli/xml.h"

/* Up to so many rows, the columns are as narrow as rbd makes them. */
#define HELD_ROWS 65536

void listing_begin(struct listing *listing, const struct args *args)
{
	listing->json = wants_json(args);
	listing->xml = wants_xml(args) ? xml_root(args->command) : NULL;
	listing->pretty = args_value(args, "pretty-format");
	if (!listing->json)
		listing->held =
			xreallocarray(NULL, HELD_ROWS, sizeof(*listing->held));
}

static void print_object(const struct listing *listing,
			 const struct listing_row *row)
{
	const char *const *keys = listing->keys;

	printf(listing->pretty ?
		       "%c\n    {\n        \"%s\": %llu,\n        \"%s\": %llu,\n        \"%s\": \"%s\"\n    }" :
		       "%c{\"%s\":%llu,\"%s\":%llu,\"%s\":\"%s\"}",
	       listing->count ? ',' : '[', keys[0], row->start, keys[1],
	       row->length, keys[2], row->word);
}

static void print_element(const struct listing *listing,
			  const struct listing_row *row)
{
	const struct xml_name item = xml_item(listing->xml);
	const char *outer = listing->pretty ? "\n " : "";
	const char *inner = listing->pretty ? "\n  " : "";
	const char *const *keys = listing->keys;

	if (!listing->count)
		printf("<%s>", listing->xml);
	printf("%s<%s>%s<%s>%llu</%s>%s<%s>%llu</%s>%s<%s>%s</%s>%s</%s>",
	       outer, item.text, inner, keys[0], row->start, keys[0], inner,
	       keys[1], row->length, keys[1], inner, keys[2], row->word,
	       keys[2], outer, item.text);
}

static void end_xml(const struct listing *listing)
{
	if (!listing->count)
		printf("<%s>", listing->xml);
	printf(listing->pretty ? "\n</%s>\n\n" : "</%s>\n", listing->xml);
}

static void print_line(const struct listing *listing,
		       const struct listing_row *row)
{
	printf("%-*llu  %-*llu  %s\n", listing->widths[0], row->start,
	       listing->widths[1], row->length, row->word);
}

static void print_held(struct listing *listing, u64 largest)
{
	const char *const *titles = listing->titles;
	u64 most[2] = { largest, largest };

	for (u64 i = 0; i < listing->count; i++) {
		most[0] = MAX(most[0], listing->held[i].start);
		most[1] = MAX(most[1], listing->held[i].length);
	}
	for (size_t i = 0; i < ARRAY_SIZE(most); i++)
		listing->widths[i] = MAX(snprintf(NULL, 0, "%llu", most[i]),
					 (int)strlen(titles[i]));
	printf("%-*s  %-*s  %s\n", listing->widths[0], titles[0],
	       listing->widths[1], titles[1], titles[2]);
	for (u64 i = 0; i < listing->count; i++)
		print_line(listing, &listing->held[i]);
}

void listing_add(struct listing *listing, struct listing_row row)
{
	if (!listing->json && listing->count == HELD_ROWS)
		print_held(listing, listing->largest);
	if (listing->xml)
		print_element(listing, &row);
	else if (listing->json)
		print_object(listing, &row);
	else if (listing->count < HELD_ROWS)
		listing->held[listing->count] = row;
	else
		print_line(listing, &row);
	listing->count++;
}

int listing_end(struct listing *listing, int err)
{
	if (!err && listing->xml)
		end_xml(listing);
	else if (!err && listing->json)
		puts(!listing->count ? "[]" : listing->pretty ? "\n]" : "]");
	else if (!err && listing->count && listing->count <= HELD_ROWS)
		print_held(listing, 0);
	free(listing->held);
	return err;
}
