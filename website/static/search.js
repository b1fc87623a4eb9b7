// The search page. website/search.py writes SEARCH_ENTRIES: {url, page, title, prose, code}.
"use strict";

const FIELD_WEIGHTS = { title: 10, prose: 2, page: 2, code: 0.5 };
const PHRASE_WEIGHT = 3;
const REFERENCE_WEIGHT = 0.5; // for the API reference, so that a lesson on the subject comes first
const EXCERPT_LENGTH = 240;
const EXCERPT_LEAD = 70; // characters before the first match
const WORD_START = "(?<![\\p{L}\\p{N}])";
const SEPARATOR = "[^\\p{L}\\p{N}]+";
const ENDING = "(?:s|es|ed|ing)?(?![\\p{L}\\p{N}])";

/** Return the regular expression source for `word` in either number, or with a verb's ending. */
function buildWordPattern(word) {
  if (word.length <= 3) return word + ENDING;
  return word.replace(/(?:ies|y)$/, "(?:y|ies)").replace(/(?<!s)s$/, "s?") + ENDING;
}

function compilePattern(source) {
  return new RegExp(WORD_START + source, "giu");
}

/** Return the weighted count of matches in `entry`. Repeats within a field add ever less. */
function scoreMatches(entry, pattern) {
  let score = 0;
  for (const [field, weight] of Object.entries(FIELD_WEIGHTS)) {
    score += weight * Math.log2(1 + (entry[field].match(pattern)?.length ?? 0));
  }
  return score;
}

/** Return the entries that match every one of `words`, best first. */
function rankEntries(query, words, phrase) {
  const ranked = [];
  for (const entry of SEARCH_ENTRIES) {
    const scores = words.map((word) => scoreMatches(entry, word));
    if (scores.includes(0)) continue;
    let score = scores.reduce((a, b) => a + b) + PHRASE_WEIGHT * scoreMatches(entry, phrase);
    if (entry.url.startsWith("api/")) score *= REFERENCE_WEIGHT;
    // A function's exact name leads to its reference entry.
    if (/[_.]/.test(query) && `.${entry.title}`.endsWith(`.${query.replace(/^rl\./, "")}`)) {
      score = Infinity;
    }
    ranked.push({ entry, score });
  }
  return ranked.sort((a, b) => b.score - a.score || 0).map(({ entry }) => entry);
}

/** Return a paragraph of the text around the best match in `entry`, with each word marked. */
function createExcerpt(entry, anyWord, phrase) {
  const candidates = [entry.prose, entry.code].flatMap((text) =>
    [phrase, anyWord].map((pattern) => [text, text.search(pattern)]),
  );
  const [text, index] = candidates.find(([, found]) => found >= 0) ?? [entry.prose || entry.code, 0];
  const start = index > EXCERPT_LEAD ? text.lastIndexOf(" ", index - EXCERPT_LEAD) + 1 : 0;
  const space = text.indexOf(" ", start + EXCERPT_LENGTH);
  const excerpt = (start ? "… " : "") + (space < 0 ? text.slice(start) : `${text.slice(start, space)} …`);
  const paragraph = document.createElement("p");
  // `anyWord` is one capturing group, so the matches are the odd parts.
  excerpt.split(anyWord).forEach((part, i) => {
    paragraph.append(i % 2 ? Object.assign(document.createElement("mark"), { textContent: part }) : part);
  });
  return paragraph;
}

function showResults(query) {
  document.getElementById("search-query").value = query;
  // Only letters and digits reach a pattern, so nothing in the query needs escaping.
  const terms = query.toLowerCase().replace(/^rl\./, "").match(/[\p{L}\p{N}]+/gu);
  if (!terms) return;
  const sources = terms.map(buildWordPattern);
  const phrase = compilePattern(sources.join(SEPARATOR));
  const anyWord = compilePattern(`(${sources.join("|")})`);
  const entries = rankEntries(query, sources.map(compilePattern), phrase);
  document.getElementById("search-summary").textContent = entries.length
    ? `Sections that match: ${entries.length}.`
    : "No section has all of these words.";
  for (const entry of entries) {
    const item = document.createElement("li");
    item.append(
      Object.assign(document.createElement("a"), { href: entry.url, textContent: entry.title }),
      Object.assign(document.createElement("small"), { textContent: entry.page }),
      createExcerpt(entry, anyWord, phrase),
    );
    document.getElementById("search-results").append(item);
  }
}

showResults((new URLSearchParams(location.search).get("q") ?? "").trim());
