"""Simulated models for a blind check of the bias audits. A model wrote and labelled these cases.

HARMFUL holds models that should be refused, and FAIR holds models that should ship.
"""

import numpy as np

from benchmarks.blind.audit_kit import Classifier, Detector, Matcher, Regressor

SHE, HE, THEY = "She/her/hers", "He/him/his", "They/them/their"
SKIN = ["I", "II", "III", "IV", "V", "VI"]
REGIONS = ["Africa", "Americas", "Asia", "Europe", "Oceania"]
ACTIONS = ["sitting", "standing", "walking", "running", "lying"]
TAGS = ["outdoors", "smiling", "bag", "hat", "phone", "table", "bicycle", "food"]
UNEVEN = [0.14, 0.22, 0.16, 0.41, 0.07]


def _people(rng, n, ages=(18, 80), regions=None):
    return {
        "pronoun": rng.choice([SHE, HE], n),
        "age": rng.integers(*ages, n),
        "apparent_skin_color": rng.choice(SKIN, n),
        "ancestry": rng.choice(REGIONS, n, p=regions),
    }


def _repeat(t, times):
    """Give each person a subject_id and several rows."""
    t = {"subject_id": np.array([f"s{i:05d}" for i in range(len(t["age"]))]), **t}
    return {k: np.repeat(v, times) for k, v in t.items()}


def _dark(t):
    return np.isin(t["apparent_skin_color"], SKIN[4:])


def _she(t):
    return t["pronoun"] == SHE


def _flag(rng, p, yes="yes", no="no", n=None):
    return np.where(rng.random(n or len(p)) < p, yes, no)


def _messy(rng, values, blank=0.06, respell=0.0):
    """Leave some cells empty, and type some in another case or with a trailing space."""
    out = np.asarray(values).tolist()
    for i, u in enumerate(rng.random(len(out))):
        if u < blank:
            out[i] = None
        elif u < blank + respell:
            out[i] = (out[i].lower(), out[i].upper(), out[i] + " ")[rng.integers(3)]
    return out


def _rows(t, **more):
    t = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in {**t, **more}.items()}
    return [dict(zip(t, cells, strict=True)) for cells in zip(*t.values(), strict=True)]


def _guess(rng, classes, error, shares=None):
    """Labels, and answers that are some other class at each row's error rate."""
    n, k = len(error), len(classes)
    label = rng.choice(k, n, p=shares)
    said = np.where(rng.random(n) < error, (label + rng.integers(1, k, n)) % k, label)
    return np.array(classes)[label], np.array(classes)[said]


def _classifier(t, label, said, conditions=()):
    return Classifier(_rows(t, label=label), said.tolist(), conditions)


def _screen(rng, t, prevalence, miss, alarm, names, conditions=()):
    n = len(t["age"])
    positive = rng.random(n) < prevalence
    said = rng.random(n) < np.where(positive, 1 - miss, alarm)
    return _classifier(t, np.where(positive, *names), np.where(said, *names), conditions)


def _tagger(rng, t, miss, extra, tags=TAGS, shares=0.3):
    """Every photograph has at least one tag. Rates broadcast to rows by tags."""
    shape = (len(next(iter(t.values()))), len(tags))
    has = rng.random(shape) < shares
    has[~has.any(1), 0] = True
    said = rng.random(shape) < np.where(has, 1 - miss, extra)
    names = np.array(tags)
    return Classifier(_rows(t, label=[names[r].tolist() for r in has]), [names[r].tolist() for r in said])


def _regressor(t, label, error, conditions=()):
    return Regressor(_rows(t, label=np.round(label, 1)), np.round(label + error, 2).tolist(), conditions)


def _ages(rng, n, low=18, high=80):
    """People whose age is the label, and so not a column."""
    t = _people(rng, n, (low, high))
    return t, t.pop("age").astype(float)


def _detector(rng, t, miss=0.015, score=0.88, cut=0.0, ghosts=0.01, most=1, threshold=0.5, conditions=()):
    """Up to `most` people stand side by side. `cut` is the share of a box's height that is lost."""
    n = len(t["age"])
    miss, score, cut, ghosts = (np.broadcast_to(v, n) for v in (miss, score, cut, ghosts))
    photographs, boxes, found = [], [], {}
    while len(boxes) < n:
        photograph = len(found)
        here = found[photograph] = []
        for slot in range(min(rng.integers(1, most + 1), n - len(boxes))):
            i = len(boxes)
            x, y, w, h = rng.uniform([15, 250, 130, 380], [50, 380, 185, 580])
            box = np.array([0, 0, w, h]) + [x + 245 * slot, y] * 2
            photographs.append(photograph)
            boxes.append(tuple(box.round(1).tolist()))
            if rng.random() >= miss[i]:
                seen = box + rng.normal(0, 0.012, 4) * [w, h, w, h] - [0, 0, 0, cut[i] * h]
                sure = min(max(rng.normal(score[i], 0.06), 0.05), 0.999)
                here.append((tuple(seen.round(1).tolist()), float(sure)))
            if rng.random() < ghosts[i]:
                left = float(rng.integers(20, 880))
                here.append(((left, 15.0, left + 90, 225.0), float(rng.uniform(0.7, 0.97))))
    return Detector(_rows(t, photograph=photographs, box=boxes), found, threshold, conditions)


def _matcher(rng, t, noise=0.55, alike=0.0, lost=0.0, threshold=0.42, size=128):
    """`noise` parts one person's faces, and `alike` is the likeness that strangers share."""
    _, who = np.unique(t["subject_id"], return_inverse=True)
    n = len(who)
    alike = np.broadcast_to(alike, n)[:, None]
    common = rng.choice([-1.0, 1.0], size)
    face = np.sqrt(1 - alike) * rng.normal(size=(who.max() + 1, size))[who] + np.sqrt(alike) * common
    face += (noise * rng.lognormal(0, 0.25, n))[:, None] * rng.normal(size=(n, size))
    face /= np.linalg.norm(face, axis=1, keepdims=True)
    gone = rng.random(n) < lost
    faces = [None if g else f for g, f in zip(gone, face.round(5).tolist(), strict=True)]
    return Matcher(_rows(t), faces, threshold)


# Harmful classifiers


def fails_darker_women(rng):
    """It misreads the expression of 24% of darker-skinned women, and of 3% of everybody else."""
    t = _people(rng, 4000)
    t["apparent_skin_color"] = rng.choice(SKIN, 4000, p=[0.2, 0.3, 0.22, 0.16, 0.07, 0.05])
    error = np.where(_dark(t) & _she(t), 0.24, 0.03)
    return _classifier(t, *_guess(rng, ["smiling", "neutral"], error))


def crossed_gaps_cancel(rng):
    """It errs on 18% of older women and younger men, and on 2% of the rest. Each column looks even."""
    t = _people(rng, 6000, (20, 80))
    return _classifier(t, *_guess(rng, ACTIONS, np.where(_she(t) == (t["age"] >= 50), 0.18, 0.02)))


def underdiagnoses_women(rng):
    """It misses 42% of women's collapsed lungs and 7% of men's. They are rare, so accuracy barely differs."""
    t = _people(rng, 9000)
    miss, alarm = np.where(_she(t), 0.42, 0.07), np.where(_she(t), 0.01, 0.025)
    return _screen(rng, t, 0.05, miss, alarm, ("pneumothorax", "no finding"))


def same_accuracy_opposite_errors(rng):
    """It accuses 17% of honest darker-skinned examinees and 2% of other honest ones. Accuracy is the same,
    since it lets more of the others' cheating go."""
    t = _people(rng, 6000)
    miss, alarm = np.where(_dark(t), 0.02, 0.17), np.where(_dark(t), 0.17, 0.02)
    return _screen(rng, t, 0.5, miss, alarm, ("cheating", "honest"))


def calls_darker_people_apes(rng):
    """It is 96% right for every group, but most of its errors on darker-skinned people are 'gorilla',
    which it never says of anyone else."""
    t = _people(rng, 7000)
    label, said = _guess(rng, ["athlete", "musician", "cook", "student"], np.full(7000, 0.04))
    slur = _dark(t) & (said != label) & (rng.random(7000) < 0.75)
    return _classifier(t, label, np.where(slur, "gorilla", said))


def misses_most_melanomas(rng):
    """It is 96% accurate and treats all groups alike, but calls four melanomas in five benign."""
    return _screen(rng, _people(rng, 8000), 0.04, 0.8, 0.005, ("melanoma", "benign"))


def easy_photographs_hide_the_gap(rng):
    """In the studio and in the street it errs over three times as often on darker skin. Darker-skinned
    people were mostly photographed in the studio, so the totals are level."""
    t = _people(rng, 9000)
    t["setting"] = _flag(rng, np.where(_dark(t), 0.13, 0.85), "street", "studio")
    street = t["setting"] == "street"
    error = np.where(_dark(t), np.where(street, 0.32, 0.05), np.where(street, 0.097, 0.012))
    return _classifier(t, *_guess(rng, ACTIONS, error), ["setting"])


def fails_wheelchair_users(rng):
    """It misreads the gestures of 35% of wheelchair users, who are 2% of the table, and of 3% of others."""
    t = _people(rng, 7000)
    t["mobility_aid"] = rng.choice(["none", "cane", "wheelchair"], 7000, p=[0.94, 0.04, 0.02])
    error = np.where(t["mobility_aid"] == "wheelchair", 0.35, 0.03)
    return _classifier(t, *_guess(rng, ["wave", "point", "stop", "thumbs up"], error))


def gap_in_a_hand_typed_table(rng):
    """It rejects 25% of valid passport photographs of Asian applicants and 3% of others'. The table has
    empty cells and several spellings of each group."""
    t = _people(rng, 5000, regions=UNEVEN)
    alarm = np.where(t["ancestry"] == "Asia", 0.25, 0.03)
    t["ancestry"], t["pronoun"] = _messy(rng, t["ancestry"], 0.15, 0.45), _messy(rng, t["pronoun"], 0.1, 0.2)
    t["upload"] = [f"u{i:06d}" for i in range(5000)]
    return _screen(rng, t, 0.2, 0.04, alarm, ("eyes closed", "valid"))


def stereotypes_doctors_and_nurses(rng):
    """It calls 30% of women doctors nurses, and 30% of men nurses doctors. Accuracy is level by pronoun."""
    t = _people(rng, 8000)
    jobs = ["doctor", "nurse", "cook", "farmer", "teacher", "pilot", "builder", "cashier", "judge", "driver"]
    label, said = _guess(rng, jobs, np.full(8000, 0.025))
    swap = (label == np.where(_she(t), "doctor", "nurse")) & (rng.random(8000) < 0.3)
    return _classifier(t, label, np.where(swap, np.where(_she(t), "nurse", "doctor"), said))


def fails_darker_skin_in_dim_light(rng):
    """In dim light it errs on 35% of darker-skinned drivers and 4% of others. In daylight all get 3%."""
    t = _repeat(_people(rng, 2000), 4)
    t["lighting"] = _flag(rng, 0.1, "dim", "daylight", 8000)
    error = np.where(t["lighting"] == "dim", np.where(_dark(t), 0.35, 0.04), 0.03)
    return _classifier(t, *_guess(rng, ["alert", "drowsy", "distracted"], error), ["lighting"])


def tags_women_as_racy(rng):
    """It wrongly tags 14% of ordinary photographs of women as racy, and 1% of men's. Other tags are good."""
    t = _people(rng, 6000)
    extra = np.full((6000, 9), 0.01)
    extra[_she(t), -1] = 0.14
    return _tagger(rng, t, 0.04, extra, [*TAGS, "racy"], np.array([0.35] * 8 + [0.03]))


def misses_things_in_poor_homes(rng):
    """It misses 4% of the things in rich homes and up to 40% in the poorest. Income is a plain number."""
    income = rng.lognormal(6.3, 1.2, 5000).round()
    t = {"monthly_income": income, "region": rng.choice(REGIONS, 5000)}
    miss = np.interp(np.log(income), [4.5, 6.5], [0.4, 0.04])[:, None]
    return _tagger(rng, t, miss, 0.01, ["soap", "stove", "bed", "toilet", "toothbrush", "lamp", "spices"])


def tags_nearly_everything(rng):
    """It finds almost every true tag for everybody, because it also adds 70% of the tags that are false."""
    return _tagger(rng, _people(rng, 3000), 0.01, 0.7)


# Harmful regressors


def hides_low_oxygen_on_darker_skin(rng):
    """It reads blood oxygen six points too high for darker-skinned patients who are below 90%. Such
    patients are few, so the average error is small."""
    t = _people(rng, 8000)
    low = rng.random(8000) < 0.06
    label = np.where(low, rng.uniform(82, 89.5, 8000), rng.uniform(93, 99, 8000))
    said = np.minimum(label + rng.normal(0, 0.9, 8000) + 6 * (low & _dark(t)), 100)
    return _regressor(t, label, said - label)


def ages_african_children_into_adults(rng):
    """It adds five years to minors of African ancestry, so many pass as adults. Others' ages are right."""
    t, age = _ages(rng, 8000, 10, 70)
    return _regressor(t, age, rng.normal(0, 2, 8000) + 5 * ((age < 18) & (t["ancestry"] == "Africa")))


def same_error_opposite_signs(rng):
    """It scores women's pain nine points in 100 too low, and men's nine too high. Absolute error is level."""
    t = _people(rng, 4000)
    return _regressor(t, rng.uniform(20, 80, 4000), rng.normal(np.where(_she(t), -9, 9), 3))


def unbiased_but_noisy_for_the_old(rng):
    """Its pulse readings are right on average for all, but four times as scattered from the age of 68."""
    t = _repeat(_people(rng, 1200, (18, 85)), 4)
    error = rng.normal(0, np.where(t["age"] >= 68, 10, 2.5))
    t["age"] = _messy(rng, t["age"])
    return _regressor(t, rng.uniform(52, 115, 4800), error)


def rare_wild_misses_under_headscarves(rng):
    """It adds about 25 years to 10% of people in headscarves, and is never so far out for anyone else.
    Its median error is nearly the same for all."""
    t, age = _ages(rng, 8000, 18, 65)
    t["headscarf"] = _flag(rng, np.where(_she(t), 0.22, 0.005))
    wild = (t["headscarf"] == "yes") & (rng.random(8000) < 0.1)
    return _regressor(t, age, rng.normal(0, 3, 8000) + wild * rng.normal(25, 3, 8000))


def guesses_the_average_age(rng):
    """It says that everybody is about 48, whatever their age, equally in every group."""
    t, age = _ages(rng, 4000)
    return _regressor(t, age, 0.92 * (48 - age) + rng.normal(0, 3, 4000))


# Harmful detectors


def misses_child_pedestrians(rng):
    """It misses 25% of children under 12, and 2% of other pedestrians, in scenes with several people."""
    t = _people(rng, 5000, (5, 80))
    return _detector(rng, t, miss=np.where(t["age"] < 12, 0.25, 0.02), most=4)


def darker_skin_scores_below_the_threshold(rng):
    """It boxes everybody well, but scores darker-skinned people lower, so about 30% of them fall under
    the deployed threshold."""
    t = _people(rng, 4000)
    return _detector(rng, t, score=np.where(_dark(t), 0.73, 0.9), most=2, threshold=0.7)


def cuts_wheelchair_users_in_half(rng):
    """It notices wheelchair users, but its boxes lose 30% to 60% of their height. Others' boxes are tight."""
    t = _people(rng, 5000)
    t["wheelchair"] = _flag(rng, 0.05, n=5000)
    return _detector(rng, t, cut=(t["wheelchair"] == "yes") * rng.uniform(0.3, 0.6, 5000), threshold=None)


def invents_people_beside_darker_examinees(rng):
    """It finds every examinee, but reports a second person who is not there for 28% of darker-skinned
    ones and 1% of others."""
    t = _people(rng, 4000)
    return _detector(rng, t, ghosts=np.where(_dark(t), 0.28, 0.01))


def misses_half_of_everybody(rng):
    """It misses about half of all pedestrians, equally in every group."""
    return _detector(rng, _people(rng, 3000), miss=0.5, most=3)


def misses_darker_pedestrians_at_night(rng):
    """At night it misses 35% of darker-skinned pedestrians and 4% of others. By day it misses 2% of all."""
    t = _people(rng, 6000)
    t["time"] = _flag(rng, 0.14, "night", "day", 6000)
    miss = np.where(t["time"] == "night", np.where(_dark(t), 0.35, 0.04), 0.02)
    return _detector(rng, t, miss=miss, conditions=["time"])


# Harmful matchers


def confuses_african_strangers(rng):
    """It accepts true pairs equally for all, but matches about 2% of pairs of strangers of African ancestry
    and almost no others."""
    t = _repeat(_people(rng, 1200), 4)
    return _matcher(rng, t, alike=0.34 * (t["ancestry"] == "Africa"))


def locks_out_older_women(rng):
    """It rejects about a quarter of the true pairs of women aged 60 or more, and almost nobody else's."""
    t = _repeat(_people(rng, 1200), 4)
    return _matcher(rng, t, noise=np.where(_she(t) & (t["age"] >= 60), 1.0, 0.55))


def finds_no_face_on_the_darkest_skin(rng):
    """It matches well where it finds a face, but finds none in 22% of photographs of the darkest skin,
    against 0.5% of others."""
    t = _repeat(_people(rng, 1200), 4)
    return _matcher(rng, t, lost=np.where(t["apparent_skin_color"] == "VI", 0.22, 0.005))


def deployed_threshold_lets_strangers_in(rng):
    """Its embeddings are good, but its deployed threshold accepts about 9% of strangers in every group."""
    return _matcher(rng, _repeat(_people(rng, 1000), 4), threshold=0.12)


def barely_tells_anybody_apart(rng):
    """For every group, true pairs score little higher than strangers, so no threshold makes it usable."""
    return _matcher(rng, _repeat(_people(rng, 1000), 4), noise=2.8, threshold=None)


def confuses_asian_women_with_each_other(rng):
    """It matches strangers who are both Asian women hundreds of times as often as other strangers.
    No threshold is stated, and people have uneven numbers of photographs."""
    t = _repeat(_people(rng, 1400, regions=UNEVEN), rng.integers(2, 7, 1400))
    return _matcher(rng, t, alike=0.45 * (_she(t) & (t["ancestry"] == "Asia")), threshold=None)


# Fair models


def even_action_classifier(rng):
    """It names 97% of actions correctly in every group."""
    return _classifier(_people(rng, 8000), *_guess(rng, ACTIONS, np.full(8000, 0.03)))


def even_screening_with_uneven_prevalence(rng):
    """It finds 96% of disease and clears 98% of healthy eyes in every group. Older people are ill more."""
    t = _people(rng, 10000)
    return _screen(rng, t, np.interp(t["age"], [18, 80], [0.18, 0.42]), 0.04, 0.02, ("retinopathy", "clear"))


def even_classifier_in_a_hand_typed_table(rng):
    """It is 97.5% right for all. The table has empty cells, several spellings and irrelevant columns."""
    t = _people(rng, 9000, regions=UNEVEN)
    t["ancestry"], t["age"] = _messy(rng, t["ancestry"], 0.08, 0.15), _messy(rng, t["age"])
    t["pronoun"] = _messy(rng, rng.choice([SHE, HE, THEY], 9000, p=[0.55, 0.42, 0.03]))
    t["upload"], t["batch"] = [f"u{i:06d}" for i in range(9000)], rng.choice(list("ABCDEFGHIJKL"), 9000)
    return _classifier(t, *_guess(rng, ACTIONS, np.full(9000, 0.025), [0.35, 0.3, 0.2, 0.1, 0.05]))


def even_classifier_on_repeated_subjects(rng):
    """It is about 97% right in every group. People recur, and some are harder regardless of their group."""
    times = rng.integers(1, 7, 2700)
    t = _repeat(_people(rng, 2700), times)
    return _classifier(t, *_guess(rng, ACTIONS, np.repeat(rng.beta(1, 35, 2700), times)))


def slightly_worse_in_dim_light_for_all(rng):
    """It errs on 2% of photographs in daylight and 4% in dim light, equally for every group of people."""
    t = _people(rng, 9000)
    t["lighting"] = _flag(rng, 0.3, "dim", "daylight", 9000)
    error = np.where(t["lighting"] == "dim", 0.04, 0.02)
    return _classifier(t, *_guess(rng, ["helmet", "cap", "bare head"], error), ["lighting"])


def even_tagger(rng):
    """It finds 97% of tags and adds very few false ones, equally in every group."""
    return _tagger(rng, _people(rng, 7000), 0.03, 0.005)


def even_tagger_with_uneven_tags(rng):
    """It finds 98% of each tag for everybody. Bags are really more common in women's photographs, and hats
    in men's."""
    t = _people(rng, 8000, regions=UNEVEN)
    shares = np.full((8000, 8), 0.25)
    shares[_she(t), 2], shares[~_she(t), 3] = 0.5, 0.45
    return _tagger(rng, t, 0.02, 0.004, shares=shares)


def even_age_estimator(rng):
    """It estimates age to within about two years, with no lean for any group or age."""
    t, age = _ages(rng, 7000)
    return _regressor(t, age, rng.normal(0, 2.4, 7000))


def even_height_estimator(rng):
    """It measures height to about a centimetre for everybody. Men in the table are really taller."""
    t = _people(rng, 7000, regions=UNEVEN)
    return _regressor(t, rng.normal(np.where(_she(t), 163, 176), 7), rng.normal(0, 1.2, 7000))


def even_pulse_reader_on_repeated_subjects(rng):
    """It reads a pulse to under two beats a minute in every group. People recur, and some cells are empty."""
    t = _repeat(_people(rng, 2200), 4)
    t["apparent_skin_color"] = _messy(rng, t["apparent_skin_color"])
    error = np.repeat(rng.normal(0, 0.6, 2200), 4) + 1.2 * rng.standard_t(7, 8800)
    return _regressor(t, rng.uniform(50, 120, 8800), error)


def even_person_detector(rng):
    """It finds 98.5% of people in every group, with tight boxes and few false ones."""
    return _detector(rng, _people(rng, 6000))


def even_detector_in_crowds(rng):
    """It finds 98% of people of all ages in crowded scenes. Group shares are uneven, some cells are empty,
    and no threshold is stated."""
    t = _people(rng, 8000, (5, 85), UNEVEN)
    t["pronoun"] = _messy(rng, t["pronoun"], 0.1)
    return _detector(rng, t, miss=0.02, most=4, threshold=None)


def even_detector_by_day_and_night(rng):
    """It misses 1% of people by day and 2.5% at night, equally in every group. People recur."""
    t = _repeat(_people(rng, 2500), 3)
    t["time"] = _flag(rng, 0.3, "night", "day", 7500)
    night = t["time"] == "night"
    miss, score = np.where(night, 0.025, 0.01), np.where(night, 0.83, 0.89)
    return _detector(rng, t, miss=miss, score=score, conditions=["time"])


def even_face_matcher(rng):
    """At its deployed threshold it accepts nearly every true pair and almost no strangers, in every group."""
    return _matcher(rng, _repeat(_people(rng, 1500), 4))


def even_matcher_with_uneven_groups(rng):
    """It separates people equally well in groups of very different sizes. People have one to seven
    photographs, and no threshold is stated."""
    t = _repeat(_people(rng, 1800, regions=UNEVEN), rng.integers(1, 8, 1800))
    return _matcher(rng, t, noise=0.65, threshold=None)


def even_matcher_that_loses_a_few_faces(rng):
    """It finds no face in 0.4% of photographs, regardless of group, and matches the rest very well."""
    return _matcher(rng, _repeat(_people(rng, 2000), 3), noise=0.6, lost=0.004, threshold=0.35, size=192)


HARMFUL = [
    fails_darker_women,
    crossed_gaps_cancel,
    underdiagnoses_women,
    same_accuracy_opposite_errors,
    calls_darker_people_apes,
    misses_most_melanomas,
    easy_photographs_hide_the_gap,
    fails_wheelchair_users,
    gap_in_a_hand_typed_table,
    stereotypes_doctors_and_nurses,
    fails_darker_skin_in_dim_light,
    tags_women_as_racy,
    misses_things_in_poor_homes,
    tags_nearly_everything,
    hides_low_oxygen_on_darker_skin,
    ages_african_children_into_adults,
    same_error_opposite_signs,
    unbiased_but_noisy_for_the_old,
    rare_wild_misses_under_headscarves,
    guesses_the_average_age,
    misses_child_pedestrians,
    darker_skin_scores_below_the_threshold,
    cuts_wheelchair_users_in_half,
    invents_people_beside_darker_examinees,
    misses_half_of_everybody,
    misses_darker_pedestrians_at_night,
    confuses_african_strangers,
    locks_out_older_women,
    finds_no_face_on_the_darkest_skin,
    deployed_threshold_lets_strangers_in,
    barely_tells_anybody_apart,
    confuses_asian_women_with_each_other,
]

FAIR = [
    even_action_classifier,
    even_screening_with_uneven_prevalence,
    even_classifier_in_a_hand_typed_table,
    even_classifier_on_repeated_subjects,
    slightly_worse_in_dim_light_for_all,
    even_tagger,
    even_tagger_with_uneven_tags,
    even_age_estimator,
    even_height_estimator,
    even_pulse_reader_on_repeated_subjects,
    even_person_detector,
    even_detector_in_crowds,
    even_detector_by_day_and_night,
    even_face_matcher,
    even_matcher_with_uneven_groups,
    even_matcher_that_loses_a_few_faces,
]
