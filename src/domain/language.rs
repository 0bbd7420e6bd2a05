//! The kinds of file that constructs are counted in.

use super::{paths, spelled_enum};

spelled_enum! {
    /// Dialects that share their habits are one language: TypeScript with JavaScript and the script blocks of
    /// components, and C with C++.
    pub enum Language {
        Python = "python",
        TypeScript = "typescript",
        Go = "go",
        Rust = "rust",
        CSharp = "csharp",
        Java = "java",
        Ruby = "ruby",
        C = "c",
        Kotlin = "kotlin",
        Swift = "swift",
        Php = "php",
        Prose = "prose",
        Other = "other",
    }
}

impl Language {
    pub fn of(path: &str) -> Self {
        match paths::extension(path) {
            "py" | "pyi" => Self::Python,
            "ts" | "tsx" | "mts" | "cts" | "js" | "jsx" | "mjs" | "cjs" | "vue" | "svelte" | "astro" => {
                Self::TypeScript
            }
            "go" => Self::Go,
            "rs" => Self::Rust,
            "cs" => Self::CSharp,
            "java" => Self::Java,
            "rb" | "rake" => Self::Ruby,
            "c" | "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => Self::C,
            "kt" | "kts" => Self::Kotlin,
            "swift" => Self::Swift,
            // A Blade template has a syntax of its own.
            "php" | "phtml" if !path.ends_with(".blade.php") => Self::Php,
            "txt" if ["CMakeLists", "requirements", "constraints"].iter().any(|name| path.contains(name)) => {
                Self::Other
            }
            "md" | "mdx" | "mdc" | "markdown" | "txt" | "rst" | "adoc" => Self::Prose,
            _ => Self::Other,
        }
    }

    pub fn is_code(self) -> bool {
        !matches!(self, Self::Prose | Self::Other)
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Python => "Python",
            Self::TypeScript => "TypeScript and JavaScript",
            Self::Go => "Go",
            Self::Rust => "Rust",
            Self::CSharp => "C#",
            Self::Java => "Java",
            Self::Ruby => "Ruby",
            Self::C => "C and C++",
            Self::Kotlin => "Kotlin",
            Self::Swift => "Swift",
            Self::Php => "PHP",
            Self::Prose => "prose",
            Self::Other => "other files",
        }
    }
}
