/* The whole public API of Lamella. */
#ifndef LAMELLA_LAMELLA_H
#define LAMELLA_LAMELLA_H

#include <lamella/arrow.h>
#include <lamella/batches.h>
#include <lamella/context.h>
#include <lamella/file.h>
#include <lamella/filter.h>
#include <lamella/graphs.h>
#include <lamella/groupby.h>
#include <lamella/io.h>
#include <lamella/partitions.h>
#include <lamella/reader.h>
#include <lamella/stages.h>
#include <lamella/status.h>
#include <lamella/table.h>
#include <lamella/writer.h>

#endif
