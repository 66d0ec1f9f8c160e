/* Turns a request into a key that stands for its content. The caller holds the store's lock. */
#ifndef LN_STORE_IDENTITY_H
#define LN_STORE_IDENTITY_H

#include "store/entries.h"

/* What it learns of large constants is remembered for as long as `references` are held. */
linnet_status ln_key_of(ln_store *store, const ln_request *request, ln_references *references, ln_key *key,
                        linnet_error *err);

#endif
