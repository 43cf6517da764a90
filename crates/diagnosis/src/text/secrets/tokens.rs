//! Tokens that are known by their shape alone.

use super::scan::{Word, is_name_byte, span};
use super::value_shape::{is_generated, is_number};
use std::ops::Range;

const LEAST_BYTES: usize = 16;

/// Prefixes that issuers put on tokens, and that nothing else starts with.
const OWN_PREFIXES: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- glptt- glcbt- glft- gloas- glsoat- \
    glagent- GR1348941 ya29. GOCSPX- xoxb- xoxp- xoxa- xoxs- xoxr- xoxc- xoxe- xoxe. xapp- sk_live_ sk_test_ rk_live_ \
    rk_test_ whsec_ hvs. hvb. hvr. dckr_pat_ dckr_oat_ dop_v1_ doo_v1_ dor_v1_ shpat_ shpss_ shpca_ shppa_ sq0atp- sq0csp- \
    sntrys_ sntryu_ glsa_ lin_api_ pscale_tkn_ pscale_pw_ tskey- xkeysib- bkua_ CCIPAT_ PMAK- NRAK- ATATT3 ATCTT3 \
    AGE-SECRET-KEY-1 dp.st. dp.pt. dp.ct. sb_secret_";

/// Prefixes that names have too, such as `npm_config_registry`. The rest must look generated.
const SHARED_PREFIXES: &str = "npm_ pypi- hf_ sk- pul- AIza SG. eyJ glc_ gsk_ xai- pplx- r8_ sbp_ nfp_ ntn_ secret_ key- \
    dapi sqp_ squ_ sqa_ rubygems_ AKCp cmVmdGtu figd_ fo1_ fm2_ ops_ dt0c01. lsv2_ nvapi- rnd_";

pub(super) fn issued(word: &Word) -> Option<Range<usize>> {
    let token = word.as_str().trim_end_matches('.');
    if let Some(secret) = after_number_or_digest(word) {
        return Some(secret);
    }
    if token.len() < LEAST_BYTES {
        return None;
    }
    let rest_after = |prefixes: &str| prefixes.split_ascii_whitespace().find_map(|prefix| token.strip_prefix(prefix));
    let has_long_run = |rest: &str| rest.split(['_', '-', '.']).any(|run| run.len() >= LEAST_BYTES);
    let is_aws_key_id = token.len() >= 20
        && (token.starts_with("AKIA") || token.starts_with("ASIA"))
        && token.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_issued = is_aws_key_id
        || rest_after(OWN_PREFIXES).is_some()
        || rest_after(SHARED_PREFIXES)
            .is_some_and(|rest| has_long_run(rest) || (rest.len() > 24 && is_generated(rest)))
        || token.contains(".atlasv1.");
    is_issued.then(|| word.start..word.start + token.len())
}

/// Tokens in two pieces: Telegram's `123456:AA...` and OpenShift's `sha256~...`.
fn after_number_or_digest(word: &Word) -> Option<Range<usize>> {
    let (first, after) = (word.as_str(), word.after());
    let is_first = (after.starts_with(":AA") && first.len() >= 6 && is_number(first))
        || (after.starts_with('~') && first == "sha256");
    let length = span(after.get(1..).filter(|_| is_first)?, is_name_byte);
    (length >= LEAST_BYTES).then(|| word.end + 1..word.end + 1 + length)
}
