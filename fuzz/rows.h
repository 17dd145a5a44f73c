/* A file in memory, of any format: printing its rows, and converting it. */
#ifndef LAM_FUZZ_ROWS_H
#define LAM_FUZZ_ROWS_H

#include "dataset/dataset.h"
#include "dataset/target.h"
#include "target.h"

typedef struct reading {
  lam_context *context;
  lam_span bytes;
  lam_file_format format;
  lam_text_options text;
  lam_reader_options options;
} reading;

/* Appends a line of JSON for each row. */
lam_status print_rows(const reading *input, lam_output *lines);

/* Appends the file. */
lam_status convert_rows(const reading *input, const lam_target_options *target, lam_output *file);

/* A sink that appends to `file`. */
lam_sink sink_to(lam_output *file);

/* Appends CSV with a column of each flat type, named as in TYPED_COLUMNS. */
void put_typed_rows(int64_t rows, lam_output *text);
#define TYPED_COLUMNS                                                                              \
  "id:int64,small:int8,big:uint64,real:float64,single:float32,price:decimal(9,2),"                 \
  "wide:decimal(30,4),flag:bool,name:string,raw:binary,day:date,clock:time,moment:timestamp[ms,"   \
  "UTC]"

/* Appends those rows as Parquet. */
void put_typed_file(int64_t rows, const lam_writer_options *options, lam_output *file);

/* Appends a small Parquet file, whose table and options the number decides. */
void put_drawn_file(int number, lam_output *file);

#endif
