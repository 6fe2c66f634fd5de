// `opsweep report`, with its files read back by xmllint, cmark-gfm and Python's parsers.

#include "core/text.hpp"
#include "harness/record/results_file.hpp"
#include "reports/markup.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"
#include "tests/support/sample_results.hpp"

namespace opsweep::test::report_test {
namespace {

namespace fs = std::filesystem;

const std::string program = shell_word(OPSWEEP_PROGRAM);

struct Reports {
  Json junit, markdown, page;
};

Json parsed(const Project& project, const std::string& file) {
  const Outcome outcome = project.shell(
      "python3 " + shell_word((source_root / "tests/support/read_report.py").string()) + " " +
      file);
  INFO(outcome.text);
  REQUIRE(outcome.code == 0);
  return Json::parse(outcome.text);
}

Reports read_back(const Project& project) {
  const Outcome valid =
      project.shell("xmllint --noout --nonet --schema " +
                    shell_word((data / "junit/junit-10.xsd").string()) + " r.xml");
  CHECK(valid.text == "r.xml validates\n");
  return {parsed(project, "r.xml"), parsed(project, "r.md"), parsed(project, "r.html")};
}

Reports report(const Project& project, Words words) {
  words.insert(words.begin(),
               {"report", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html"});
  const Outcome outcome = project.opsweep(words);
  INFO(outcome.text);
  REQUIRE(outcome.code == 0);
  return read_back(project);
}

Json case_named(const Reports& reports, const std::string& name) {
  for (const Json& each : reports.junit.at("cases")) {
    if (each.at("name") == name) return each;
  }
  throw std::runtime_error("no test case " + name + " in " + reports.junit.dump());
}

// The hostile texts below try for these elements and attributes, and to notify @everyone.
void check_nothing_became_markup(const Reports& reports) {
  const std::set<std::string> markdown_tags{"h2",    "h3",    "h4",   "p",      "ul",
                                            "li",    "pre",   "code", "strong", "table",
                                            "thead", "tbody", "tr",   "th",     "td"};
  for (const Json& element : reports.markdown.at("elements")) {
    INFO(element.dump());
    CHECK(markdown_tags.contains(element.at("tag")));
  }
  CHECK(reports.markdown.at("outside_code").get<std::string>().find_first_of("@<|`$#*") ==
        std::string::npos);
  Words intruders;
  for (const Json& element : reports.page.at("elements")) {
    if (element.at("tag") == "img" || element.contains("onload") || element.contains("src") ||
        !element.value("href", "#").starts_with('#')) {
      intruders.push_back(element.dump());
    }
  }
  INFO(join(intruders, "\n"));
  CHECK(intruders.empty());
  CHECK(reports.page.at("script_hashes").size() == 1);
}

TEST_CASE("JUnit marks each status as servers expect, and a flaky kernel stays red") {
  const Project project;
  KernelResult twice = failing_kernel("twice");
  twice.findings.push_back(failing_kernel("twice", Cause::race).findings[0]);
  write_results(
      project / "a",
      gpu_run("", {passing_kernel("good"), twice, failing_kernel("rare", Cause::race, true),
                   unchecked_kernel("left", "no_kernel"), unchecked_kernel("lost", "load_failed"),
                   passing_kernel("\1"), passing_kernel("\\x01")})
          .results);
  write_results(project / "b", gpu_run("", {passing_kernel("good")}, "", "sm_80").results);
  const Reports reports = report(project, {"a", "b"});

  CHECK(case_named(reports, "good [f32]").at("holds") == Words{"system-out"});
  CHECK(case_named(reports, "twice [f32]").at("holds") == Words{"failure", "system-out"});
  CHECK(has(case_named(reports, "twice [f32]").at("text"), "FAIL race"));
  CHECK(case_named(reports, "rare [f32]").at("holds") ==
        Words{"failure", "flakyFailure", "system-out"});
  CHECK(case_named(reports, "left [f32]").at("holds") == Words{"skipped", "system-out"});
  CHECK(case_named(reports, "lost [f32]").at("holds") == Words{"error", "system-out"});
  CHECK(reports.junit.at("totals") ==
        Json{{"name", "opsweep"}, {"tests", "8"}, {"failures", "2"}, {"errors", "1"}});
  std::set<Words> names;
  for (const Json& each : reports.junit.at("cases"))
    names.insert(Words{each.at("classname"), each.at("name")});
  CHECK(names.size() == 8);
}

TEST_CASE("JUnit gives a failure's file and line within the schema, or as attributes on request") {
  KernelResult kernel = failing_kernel("x");
  kernel.findings[0].locations = {{"src/a&b.cu", 41}};
  const Digested all({gpu_run("a", {passing_kernel("y"), kernel})});
  const Project project;
  write_results(project / "a", all.runs[0].results);
  const Reports reports = report(project, {"a"});
  const Json failure = reports.junit.at("cases").at(0);
  CHECK(failure.at("suite").at("file") == "src/a&b.cu");
  CHECK(has(failure.at("text"), "\nat src/a&b.cu:41"));
  CHECK_FALSE(case_named(reports, "y [f32]").at("suite").contains("file"));

  project.opsweep({"report", "a", "--junit", "lines.xml", "--junit-lines"});
  const Json with_lines = parsed(project, "lines.xml").at("cases").at(0);
  CHECK(with_lines.at("file") == "src/a&b.cu");
  CHECK(with_lines.at("line") == "41");
}

TEST_CASE("the gate judges the last night, under the policy and against the baseline") {
  const Project project;
  KernelResult broken = failing_kernel("x");
  broken.findings[0].seed_file = "seeds/add/x.json";
  KernelResult mended = passing_kernel("x");
  mended.replayed_seeds = {"x.json"};
  write_results(project / "old",
                gpu_run("", {broken, passing_kernel("y")}, "2026-03-01T02:00:00Z").results);
  write_results(project / "new",
                gpu_run("", {mended, failing_kernel("y")}, "2026-03-02T02:00:00Z").results);
  project.write("policy.json", R"({"waivers": [{"kernel": "y", "cause": "wrong_value",
                                   "reason": "a fix is in review", "expires": "2999-01-01"}]})");
  CHECK(has(project.opsweep({"report", "new", "old"}).text, "The gate is shut, for 1 reason."));

  const Reports reports =
      report(project, {"new", "old", "--policy", "policy.json", "--baseline", "old"});
  for (const Json& document : {reports.markdown, reports.page}) {
    for (const char* part :
         {"The gate is open, with 1 waived", "until 2999-01-01: a fix is in review",
          "New since the baseline", "Fixed since the baseline", "first seen 2026-03-02"}) {
      INFO(part);
      CHECK(has(document.at("text"), part));
    }
  }
  CHECK(case_named(reports, "the gate is open").at("holds") == Words{"system-out"});
  CHECK(has(case_named(reports, "y [f32]").at("text"), "waived    until 2999-01-01"));
  CHECK(case_named(report(project, {"new", "--baseline", "old"}), "the gate is open")
            .at("holds")[0] == "failure");
}

TEST_CASE("the page's links all lead into it, and its policy allows its own script alone") {
  const Project project;
  write_results(project / "a",
                gpu_run("", {failing_kernel("x"), passing_kernel("y", "mul")}).results);
  const Json page = report(project, {"a"}).page;
  std::multiset<std::string> ids;
  std::string policy;
  for (const Json& element : page.at("elements")) {
    if (element.contains("id")) ids.insert("#" + element.value("id", ""));
    if (element.contains("http-equiv")) policy = element.at("content");
  }
  for (const Json& element : page.at("elements")) {
    if (element.contains("href")) CHECK(ids.count(element.at("href")) == 1);
  }
  const std::string hash = page.at("script_hashes").at(0);
  INFO("script_sha256 should be " << hash);
  CHECK(policy.starts_with("default-src 'none';"));
  CHECK(has(policy, "script-src 'sha256-" + hash + "';"));
}

TEST_CASE("hostile text in every field stays text") {
  const std::string text = GENERATE(
      std::string("</script><img src=x>\" onload=\"a' onload='b &lt; ]]> <!-- {} ../"),
      std::string(
          "| `a` ``b`` \\| @everyone #1 $x$ *b* _c_ a._d_ ~~e~~ [f](g) www.h.io http://i.io"),
      std::string("1. a\n\n# b\r\n```\n<img>\n\t\x1b[0m \x01 \xef\xbf\xbf \xff\xc0\x80 \xe2\x82"));
  KernelResult kernel = failing_kernel(text, Cause::crash, true);
  Finding& f = kernel.findings[0];
  f.message = f.case_name = f.tensors = f.source = f.output = f.replay = text;
  f.accepted_by = Declaration::from_stored(text);
  f.inputs = {{text, text, text}};
  kernel.op = kernel.dtype = text;
  kernel.set_reason(ReasonCode(text), text);
  kernel.declarations = {*f.accepted_by};
  kernel.notes = f.notes = {text};
  kernel.approximate = {text};
  kernel.sizes = {{{text, {1}, {2}}}, {2, {{2}}, text}};
  kernel.coverage = {{{text, {1}, {2}}}, {text}, {text + "2"}};
  f.backtrace = {text};
  f.locations = {{text, 1}};
  kernel.rates = {{Rate::Over::reruns, 10, 4, false, text}};
  KernelResult broken = unchecked_kernel("broken", "load_failed");
  broken.reason = text;
  Run run = gpu_run(text, {kernel, broken}, text, text);
  Results& r = run.results;
  r.complete = false;
  r.command = r.version = r.seed = r.tier = r.shard = r.unfinished = r.device.name = text;
  r.options = r.environment = {{text, text}};
  r.commit = r.seeds.folder = text;
  r.coverage = kernel.coverage;
  r.source = {{text, 1, {text, text}}};
  r.plugins = {{text, text}};
  r.machines = {{text, text, text, 1, 1, {text}}};

  // Not through results.json, whose writer would mend the UTF-8 first.
  Digested all({run, run});
  all.gate.reasons = all.gate.added = {{text, text}};
  all.gate.waived = {{text, text, text, text, text, text}};
  const Project project;
  project.write("r.xml", junit_report(all.digest, true));
  project.write("r.md", markdown_report(all.digest));
  project.write("r.html", html_report(all.digest));
  const Reports reports = read_back(project);
  check_nothing_became_markup(reports);
  CHECK(has(case_named(reports, "broken [f32]").at("text"), legible(text)));
  CHECK(has(reports.page.at("text"), legible(text)));
  CHECK(has(reports.markdown.at("text"), "\n" + one_line(text) + "\n"));
}

TEST_CASE("a real kernel with a hostile name and last words stays text, and in its folder") {
  const Project project;
  project.write("hostile.cu", R"cu(
#include <cstdio>
#include <cstdlib>
#include <opsweep/kernel.hpp>
void dies(opsweep::Call&) {
  std::fputs("</script><img src=x> ]]> ``` @everyone \x1b[2J\x01 \xef\xbf\xbf \xff end\n", stderr);
  std::abort();
}
OPSWEEP_KERNEL("../../<img src=x>&\"'|`@everyone\n\x01\xff", "add", "f32", dies);
)cu");
  const Outcome swept =
      project.opsweep({"run", "--impl", "hostile.cu", "--cases", "4", "--seed", "1"});
  INFO(swept.text);
  REQUIRE(swept.code == 1);
  const std::string seed_file = swept.results.at("kernels")[0].at("findings")[0].at("seed_file");
  CHECK(fs::path(seed_file).parent_path() == "seeds/add");
  CHECK(project.seed_files() == Words{project / seed_file});

  const Reports reports = report(project, {"opsweep-out"});
  check_nothing_became_markup(reports);
  const std::string name = "../../<img src=x>&\"'|`@everyone\\n\\x01�";
  const std::string words = "</script><img src=x> ]]> ``` @everyone \\x1b[2J\\x01 \\uffff � end";
  CHECK(has(case_named(reports, name + " [f32]").at("text"), words));
  for (const Json& document : {reports.markdown, reports.page}) {
    CHECK(has(document.at("text"), name));
    CHECK(has(document.at("text"), words));
  }
}

TEST_CASE("a report goes through links, and adds to a stream or a job summary") {
  const Project project;
  write_results(project / "a", gpu_run("", {failing_kernel("x")}).results);
  const Outcome printed = project.opsweep({"report", "a"});
  CHECK(printed.code == 0);
  REQUIRE(printed.text.starts_with("## ❌ opsweep: 1 finding"));
  const std::string markdown_to = program + " report a --markdown ";

  SECTION("a link to a file that is yet to be") {
    CHECK(project.shell("ln -s to/r.md link && " + markdown_to + "link").code == 0);
    CHECK(fs::is_symlink(project / "link"));
    CHECK(read_file(project / "to/r.md") == printed.text);
  }
  SECTION("standard output, sent to a file") {
    project.shell("ln -s /dev/stdout out; { echo a; " + markdown_to + "out; echo z; } >log");
    CHECK(read_file(project / "log") == "a\n" + printed.text + "z\n");
  }
  SECTION("another descriptor") {
    project.shell("echo a >log; " + markdown_to + "/dev/fd/3 3>>log");
    CHECK(read_file(project / "log") == "a\n" + printed.text);
  }
  SECTION("a named pipe") {
    project.shell("mkfifo pipe; timeout 60 cat pipe >log & " + markdown_to + "pipe; wait");
    CHECK(fs::is_fifo(project / "pipe"));
    CHECK(read_file(project / "log") == printed.text);
  }
  SECTION("a job summary") {
    project.shell("echo a >log; GITHUB_STEP_SUMMARY=log " + markdown_to + "./log");
    CHECK(read_file(project / "log") == "a\n" + printed.text);
  }
}

TEST_CASE("a wrong call or unreadable input is exit 2, and harms no file") {
  const Project project;
  const std::string before =
      read_file(write_results(project / "a", gpu_run("", {passing_kernel("x")}).results));
  project.write("cut.json", before.substr(0, before.size() / 2));
  project.write("policy.json", "{}");
  fs::create_symlink("a/results.json", project / "link");
  fs::create_symlink("loop", project / "loop");
  const std::vector<std::pair<Words, std::string>> calls{
      {{"report"}, "name the results"},
      {{"report", "a", "cut.json", "--html", "r"}, "cut.json"},
      {{"report", "a", "--baseline", "absent", "--html", "r"}, "absent"},
      {{"report", "a", "--html", "a/results.json"}, "inputs"},
      {{"report", "a", "--junit", "r", "--html", "link"}, "inputs"},
      {{"report", "a", "--policy", "policy.json", "--html", "policy.json"}, "inputs"},
      {{"report", "a", "--html", "r", "--junit", "./r"}, "two reports"},
      {{"report", "a", "--sarif", "r", "--junit", "r"}, "two reports"},
      {{"report", "a", "--junit-lines"}, "needs --junit"},
      {{"report", "a", "--html", "a"}, "folder"},
      {{"report", "a", "--html", "loop"}, "loop"},
      {{"report", "a", "--html", "cut.json/r"}, "cut.json"}};
  for (const auto& [words, says] : calls) {
    const Outcome outcome = project.opsweep(words);
    INFO(join(words, " ") << ": " << outcome.text);
    CHECK(outcome.code == 2);
    CHECK(has(outcome.text, says));
  }
  CHECK(read_file(project / "a/results.json") == before);
  CHECK_FALSE(fs::exists(project / "r"));
}

}  // namespace
}  // namespace opsweep::test::report_test
