/* Marker domains whose ranges are never the user's. Recording and importing agree on them. */
#ifndef HT_SCHEMA_DOMAINS_H
#define HT_SCHEMA_DOMAINS_H

/* These libraries are often compiled or linked into the program's own file. */
#define HT_LIBRARY_DOMAINS "NCCL CCCL cuBLAS cuDNN"

#endif
