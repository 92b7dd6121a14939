/* The tokens of CTF's metadata language. After the first error there are no more. */
#ifndef HT_READER_LEXER_H
#define HT_READER_LEXER_H

#include "schema/base.h"

enum ht_token_kind { HT_TOKEN_END, HT_TOKEN_WORD, HT_TOKEN_STRING, HT_TOKEN_SIGN };

/* A word is a name, dots and all, or a number. A string comes without its quotes. */
struct ht_token {
    enum ht_token_kind kind;
    const char *text;
    size_t length;
};

struct ht_lexer {
    const char *at, *end;
    struct ht_token next;
    unsigned line;
    const char *error; /* NULL while all is well */
};

void ht_lexer_start(struct ht_lexer *lexer, const char *text, size_t size);
void ht_lexer_fail(struct ht_lexer *lexer, const char *error);
struct ht_token ht_lexer_take(struct ht_lexer *lexer);

/* Takes the next token if it is this word or sign. */
bool ht_lexer_accept(struct ht_lexer *lexer, const char *text);
void ht_lexer_expect(struct ht_lexer *lexer, const char *text);

bool ht_token_is(struct ht_token token, const char *text);

/* A decimal number; a negative one in two's complement. Anything else fails the lexer. */
uint64_t ht_lexer_number(struct ht_lexer *lexer, struct ht_token token);

#endif
