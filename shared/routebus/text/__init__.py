"""General English, with no knowledge of any catalog: the tokeniser, the stemmer and the word lists."""
