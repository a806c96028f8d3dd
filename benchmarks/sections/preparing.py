"""Transformers."""

from typing import Any

from sklearn.model_selection import KFold

from benchmarks import samples
from benchmarks.samples import Sample
from benchmarks.trial import Measure
from benchmarks.workloads import SKLEARN, Section, Workload

NUMBERS = Sample("1Mx20-numbers", 1_000_000, samples.numbers, (20,))
NUMBERS_FRAME = Sample("1Mx20-numbers-pandas", 1_000_000, samples.numbers, (20, 0, "pandas"))
NARROW = Sample("1Mx6-numbers", 1_000_000, samples.numbers, (6,))
GAPS = Sample("1Mx10-gaps", 1_000_000, samples.numbers, (10, 0.05))
GAPS_FRAME = Sample("1Mx10-gaps-pandas", 1_000_000, samples.numbers, (10, 0.05, "pandas"))
CODES = Sample("1Mx5-codes", 1_000_000, samples.categories)
STRINGS = Sample("1Mx5-strings-pandas", 1_000_000, samples.categories, ("pandas",))
MIXED_ROWS = Sample("1Mx12-mixed-pandas", 1_000_000, samples.mixed)
DOCUMENTS = Sample("200k-documents", 200_000, samples.documents)
MESSAGES = Sample("200k-sms_spam", 200_000, samples.real_documents, ("text",), "sms_spam.csv")
REVIEWS = Sample("200k-waimai", 200_000, samples.real_documents, ("review",), "waimai_10k.csv")
RECORDS = Sample("200k-records", 200_000, samples.records)

TFIDF = "feature_extraction.text.TfidfVectorizer"
FOLDS = KFold(5, shuffle=True, random_state=0)


def prepare(transformer: str, sample: Sample, **parameters: Any) -> Workload:
    return Workload(transformer, sample, tuple(parameters.items()), (SKLEARN,), "array", None, 1)


_TFIDF = [
    prepare(TFIDF, DOCUMENTS),
    prepare(TFIDF, DOCUMENTS, ngram_range=(1, 2)),
    prepare(TFIDF, MESSAGES),
    prepare(TFIDF, MESSAGES, ngram_range=(1, 2), stop_words="english", min_df=2),
    prepare(TFIDF, MESSAGES, analyzer="char_wb", ngram_range=(3, 3)),
    prepare(TFIDF, REVIEWS, analyzer="char", ngram_range=(1, 2)),
]
_WHOLE_TABLE = [prepare("preprocessing.TableEncoder", MIXED_ROWS)]
_STEPS = [
    prepare("preprocessing.StandardScaler", NUMBERS),
    prepare("preprocessing.StandardScaler", NUMBERS_FRAME),
    prepare("preprocessing.MinMaxScaler", NUMBERS),
    prepare("preprocessing.RobustScaler", NUMBERS),
    prepare("preprocessing.OneHotEncoder", STRINGS),
    prepare("preprocessing.OneHotEncoder", CODES),
    prepare("preprocessing.OrdinalEncoder", STRINGS),
    prepare("preprocessing.OrdinalEncoder", CODES),
    prepare("preprocessing.TargetEncoder", STRINGS, cv=FOLDS),
    prepare("impute.SimpleImputer", GAPS),
    prepare("impute.SimpleImputer", GAPS_FRAME, add_indicator=True),
    prepare("impute.SimpleImputer", GAPS, strategy="median"),
    prepare("impute.SimpleImputer", GAPS, strategy="most_frequent"),
]
_OTHER_STEPS = [
    prepare("impute.MissingIndicator", GAPS),
    prepare("preprocessing.KBinsDiscretizer", NARROW, strategy="uniform", subsample=None),
    prepare("preprocessing.KBinsDiscretizer", NARROW, encode="ordinal", subsample=None),
    prepare("preprocessing.PolynomialFeatures", NARROW),
    prepare("feature_extraction.text.CountVectorizer", DOCUMENTS),
    prepare("feature_extraction.DictVectorizer", RECORDS),
]
_SMALL = [
    prepare("preprocessing.TableEncoder", Sample("2kx12-mixed-pandas", 2000, samples.mixed)),
    prepare("preprocessing.TableEncoder", Sample("10kx12-mixed-pandas", 10_000, samples.mixed)),
    prepare("preprocessing.StandardScaler", Sample("500x20-numbers-pandas", 500, samples.numbers, (20, 0, "pandas"))),
    prepare("preprocessing.OneHotEncoder", Sample("500x5-strings-pandas", 500, samples.categories, ("pandas",))),
    prepare("impute.SimpleImputer", Sample("500x10-gaps", 500, samples.numbers, (10, 0.05))),
    prepare(TFIDF, Sample("500-documents", 500, samples.documents)),
]
_OTHER_ROWS = [*_WHOLE_TABLE, _TFIDF[0], *_OTHER_STEPS]

SECTIONS = [
    Section("prepare-tfidf", "TF-IDF: fit and transform", Measure.FIT, _TFIDF, SKLEARN, 3, in_headline=True),
    Section("prepare-tfidf-batch", "TF-IDF: transform", Measure.BATCH, _TFIDF, SKLEARN, 3, in_headline=True),
    Section(
        "prepare-table", "TableEncoder: fit and transform", Measure.FIT, _WHOLE_TABLE, SKLEARN, 3, in_headline=True
    ),
    Section("prepare-steps", "Single steps: fit and transform", Measure.FIT, _STEPS, SKLEARN, 2, in_headline=True),
    Section("prepare-steps-batch", "Single steps: transform", Measure.BATCH, _STEPS, SKLEARN, 2, in_headline=True),
    Section("prepare-steps-row", "Single steps: one row", Measure.ONE_ROW, _STEPS, SKLEARN, 3, in_headline=True),
    Section("prepare-others", "Other transformers: fit and transform", Measure.FIT, _OTHER_STEPS, SKLEARN, 2),
    Section("prepare-others-row", "Other transformers: one row", Measure.ONE_ROW, _OTHER_ROWS, SKLEARN, 2),
    Section("prepare-small", "Small tables: fit and transform", Measure.FIT, _SMALL, SKLEARN, 2),
]
